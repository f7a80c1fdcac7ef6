// Package wire holds the protocol messages, generated from the .proto files
// beside them.
package wire

//go:generate sh -c "protoc --go_out=. --go_opt=paths=source_relative *.proto"

// Version is the version of the peer and client protocols.
const Version = 1
