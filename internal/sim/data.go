package sim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesslog"
	"github.com/pierql/pier/access/pcap"
	"github.com/pierql/pier/access/series"
	"github.com/pierql/pier/access/syslog"
	"github.com/pierql/pier/internal/generate"
	"github.com/pierql/pier/vri/simulated"
)

func generatedSources(p *Peer) []access.Source {
	return []access.Source{
		generated{accesslog.Source, p, "/var/log/nginx/access.log", generate.AccessLog},
		generated{pcap.Source, p, "/var/log/capture/eth0.pcap", generate.Packets},
		series.Source,
		generated{syslog.Source, p, "/var/log/syslog", generate.Syslog},
	}
}

// Data is what the peer's files are generated from. They cover the hour before
// the world began.
func (p *Peer) Data() generate.Options {
	cfg := p.fleet.cfg
	return generate.Options{
		Seed: cfg.Seed<<32 ^ uint64(p.Index), Records: cfg.Records, Host: p.Name,
		Start: simulated.Epoch().Add(-time.Hour), Span: time.Hour,
	}
}

// generated is a real source over a file that exists only while it is scanned, so
// that a fleet's data takes no room and leaves nothing behind.
type generated struct {
	access.Source
	peer  *Peer
	path  string
	write func(io.Writer, generate.Options) error
}

func (g generated) Scan(ctx context.Context, req *access.Request) (access.Stats, error) {
	root, err := os.MkdirTemp("", "pier-sim-")
	if err != nil {
		return access.Stats{}, err
	}
	defer os.RemoveAll(root)
	var data bytes.Buffer
	path := filepath.Join(root, g.path)
	err = errors.Join(
		g.write(&data, g.peer.Data()),
		os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(path, data.Bytes(), 0o600),
		os.Chtimes(path, time.Time{}, simulated.Epoch()),
	)
	if err != nil {
		return access.Stats{}, err
	}
	host, scan := *req.Host, *req
	if host.Files, err = access.NewFiles(root, access.DefaultAllow); err != nil {
		return access.Stats{}, err
	}
	scan.Host = &host
	return g.Source.Scan(ctx, &scan)
}
