package pcap

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/internal/testenv"
)

func readExpected(t *testing.T, path string) (rows []map[string]string) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// asTShark spells a row as TShark's fields do, each of which has the first value
// anywhere in the packet. It leaves out those that the columns cannot give.
func asTShark(row accesstest.Row) map[string]string {
	for name, text := range row {
		if text == accesstest.Null {
			row[name] = ""
		}
	}
	fields := map[string]string{
		"frame.time_epoch": "", "frame.len": row["length"], "dns.qry.name": row["dns_qname"],
		"tls.handshake.extensions_server_name": row["tls_sni"], "vlan.id": row["vlan"],
		"ip.src": "", "ip.dst": "", "ipv6.src": "", "ipv6.dst": "", "ip.proto": "",
		"tcp.srcport": "", "tcp.dstport": "", "udp.srcport": "", "udp.dstport": "", "tcp.flags": "",
	}
	if at, err := time.Parse(time.RFC3339Nano, row["ts"]); err == nil {
		fields["frame.time_epoch"] = fmt.Sprintf("%d.%09d", at.Unix(), at.Nanosecond())
	}
	for _, layer := range []string{"inner_", ""} {
		proto := row[layer+"proto"]
		if ip := row[layer+"src_ip"]; strings.Contains(ip, ":") {
			fields["ipv6.src"], fields["ipv6.dst"] = ip, row[layer+"dst_ip"]
		} else if ip != "" {
			fields["ip.src"], fields["ip.dst"], fields["ip.proto"] = ip, row[layer+"dst_ip"], strconv.Itoa(slices.Index(protoNames[:], proto))
		}
		if proto == "tcp" || proto == "udp" {
			fields[proto+".srcport"], fields[proto+".dstport"] = row[layer+"src_port"], row[layer+"dst_port"]
		}
	}
	if flags, err := strconv.Atoi(row["tcp_flags"]); err == nil {
		fields["tcp.flags"] = fmt.Sprintf("0x%04x", flags)
	}
	if row["inner_proto"] == "tcp" {
		delete(fields, "tcp.flags")
	}
	return fields
}

func TestAgreesWithTShark(t *testing.T) {
	root := testenv.Shared(t, "corpus", "pcap")
	captures, _ := filepath.Glob(filepath.Join(root, "*.pcap*"))
	if len(captures) == 0 {
		t.Fatal("no captures")
	}
	for _, path := range captures {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			want := readExpected(t, strings.TrimSuffix(path, filepath.Ext(path))+".expected.csv")
			rows, stats := accesstest.Scan(t, Source, accesstest.Request(t, root, name))
			if len(stats.Problems) > 0 {
				t.Fatal(stats.Problems)
			}
			if len(want) > len(rows) { // TShark numbers custom blocks as frames
				want = slices.DeleteFunc(want, func(w map[string]string) bool { return cmp.Or(w["frame.time_epoch"], w["ip.src"]) == "" })
			}
			if len(rows) != len(want) {
				t.Fatalf("%d packets, want %d", len(rows), len(want))
			}
			compare(t, rows, want)
			accesstest.Steady(t, Source, root, name)
		})
	}
}

func compare(t *testing.T, rows []accesstest.Row, want []map[string]string) {
	for i, row := range rows {
		quotes := strings.HasPrefix(cmp.Or(strings.TrimPrefix(row["inner_proto"], accesstest.Null), row["proto"]), "icmp")
		for field, got := range asTShark(row) {
			// The ports and names of a packet that an ICMP error quotes are not its own.
			if quotes && got == "" && !strings.HasPrefix(field, "ip") {
				continue
			}
			if got != want[i][field] {
				t.Errorf("packet %d: %s is %q, want %q", i+1, field, got, want[i][field])
			}
		}
	}
}
