// Package tables lists the sources that every Pier peer has.
package tables

import (
	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesslog"
	"github.com/pierql/pier/access/csv"
	"github.com/pierql/pier/access/json"
	"github.com/pierql/pier/access/parquet"
	"github.com/pierql/pier/access/pcap"
	"github.com/pierql/pier/access/series"
	"github.com/pierql/pier/access/syslog"
)

// All returns the sources.
func All() []access.Source {
	return []access.Source{accesslog.Source, csv.Source, json.Source, parquet.Source, pcap.Source, series.Source, syslog.Source}
}

// Reserved lists the names that a published table cannot take: the tables of this
// release, and those kept for later ones.
func Reserved() []string {
	names := []string{
		"hosts", "published", "auth", "capture", "container_logs", "files", "firewall", "interface_addresses", "journal",
		"listening_ports", "logs", "processes", "queries", "sockets", "sources", "zeek",
	}
	for _, source := range All() {
		names = append(names, source.Info().Name)
	}
	return names
}
