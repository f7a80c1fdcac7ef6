package session

import (
	"net"

	"google.golang.org/protobuf/proto"

	"github.com/pierql/pier/internal/wire"
	"github.com/pierql/pier/node"
	"github.com/pierql/pier/vri"
)

// describeTable answers a TableFrame.
func describeTable(rt vri.Runtime, n *node.Node, conn net.Conn, payload []byte) error {
	request := &wire.TableRequest{}
	if err := proto.Unmarshal(payload, request); err != nil {
		return err
	}
	var table *wire.PublishedTable
	answered := rt.Await(func(resume func()) {
		n.DescribePublished(request, func(t *wire.PublishedTable) {
			table = t
			resume()
		})
	})
	if !answered {
		return net.ErrClosed
	}
	return wire.WriteMessage(conn, wire.TableFrame, table)
}
