package pcap

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/pierql/pier/access"
	"github.com/pierql/pier/access/accesstest"
	"github.com/pierql/pier/internal/generate"
)

func generated(t testing.TB, packets int) string {
	var out bytes.Buffer
	if err := generate.Packets(&out, generate.Options{Seed: 1, Records: packets, Start: time.Unix(1.7e9, 0), Span: time.Minute}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func scan(t testing.TB, content string, blockBytes int, columns ...string) ([]accesstest.Row, access.Stats) {
	root := t.TempDir()
	accesstest.Write(t, root, "x", content)
	req := accesstest.Request(t, root, "x")
	if req.BlockBytes = blockBytes; blockBytes > 0 {
		req.Workers, req.BatchRows = accesstest.Workers(3), 5
	}
	return accesstest.Scan(t, Source, req, columns...)
}

func sorted(rows []accesstest.Row) (lines []string) {
	for _, row := range rows {
		lines = append(lines, fmt.Sprint(row))
	}
	slices.Sort(lines)
	return lines
}

// asGopacket is the row that gopacket finds in a frame.
func asGopacket(data []byte, info gopacket.CaptureInfo) accesstest.Row {
	row := accesstest.Row{"ts": info.Timestamp.UTC().Format(time.RFC3339Nano), "host": "test"}
	set := func(names string, values ...any) {
		for i, name := range strings.Fields(names) {
			row[name] = fmt.Sprint(values[i])
		}
	}
	set("length caplen", info.Length, info.CaptureLength)
	for _, layer := range gopacket.NewPacket(data, layers.LinkTypeEthernet, gopacket.NoCopy).Layers() {
		switch l := layer.(type) {
		case *layers.Ethernet:
			set("src_mac dst_mac", l.SrcMAC, l.DstMAC)
		case *layers.IPv4:
			set("src_ip dst_ip ttl", l.SrcIP, l.DstIP, l.TTL)
		case *layers.IPv6:
			set("src_ip dst_ip ttl", l.SrcIP, l.DstIP, l.HopLimit)
		case *layers.TCP:
			set("proto src_port dst_port tcp_flags", "tcp", uint16(l.SrcPort), uint16(l.DstPort), l.Contents[13])
			set("tcp_syn tcp_ack tcp_fin tcp_rst", l.SYN, l.ACK, l.FIN, l.RST)
		case *layers.UDP:
			set("proto src_port dst_port", "udp", uint16(l.SrcPort), uint16(l.DstPort))
		case *layers.ICMPv4:
			set("proto icmp_type icmp_code", "icmp", l.TypeCode.Type(), l.TypeCode.Code())
		case *layers.DNS:
			if set("dns_qname dns_qtype dns_is_response", string(l.Questions[0].Name), l.Questions[0].Type, l.QR); l.QR {
				row["dns_rcode"] = map[layers.DNSResponseCode]string{layers.DNSResponseCodeNoErr: "NOERROR", layers.DNSResponseCodeNXDomain: "NXDOMAIN"}[l.ResponseCode]
			}
		}
	}
	return row
}

func TestAgreesWithGopacket(t *testing.T) {
	content := generated(t, 3000)
	rows, stats := scan(t, content, 0)
	reader, err := pcapgo.NewReader(strings.NewReader(content))
	if err != nil || len(rows) != 3000 || stats.Unreadable != 0 {
		t.Fatal(err, len(rows), stats)
	}
	compared := slices.DeleteFunc(Source.Info().Columns.Names(), func(name string) bool { return name == "tls_sni" || name == "_file" })
	for _, row := range rows {
		data, info, _ := reader.ReadPacketData()
		if accesstest.Expect(t, row, asGopacket(data, info), compared...); t.Failed() {
			return
		}
	}
	if !slices.Contains(accesstest.Column(rows, "tls_sni"), "api.example.com") {
		t.Error("no name was read from a ClientHello that the snap length cuts")
	}
	for _, stored := range []string{content, accesstest.Gzip(content)} {
		if got, _ := scan(t, stored, 777); !slices.Equal(sorted(got), sorted(rows)) {
			t.Error("the rows differ on several cores")
		}
	}
}

func frameOf(t testing.TB, stack ...gopacket.SerializableLayer) []byte {
	buf := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buf, gopacket.SerializeOptions{FixLengths: true}, stack...); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func ethernet(next layers.EthernetType) *layers.Ethernet {
	return &layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: make([]byte, 6), EthernetType: next}
}

func ipv4(last byte, next layers.IPProtocol) *layers.IPv4 {
	return &layers.IPv4{Version: 4, SrcIP: net.IP{10, 0, 0, last}, DstIP: net.IP{10, 0, 1, last}, Protocol: next}
}

func captureOf(t testing.TB, frames ...[]byte) string {
	var out bytes.Buffer
	w, err := pcapgo.NewNgWriterInterface(&out, pcapgo.NgInterface{Name: "eth0", LinkType: layers.LinkTypeEthernet, TimestampResolution: 9}, pcapgo.NgWriterOptions{})
	for _, frame := range frames {
		if err == nil {
			err = w.WritePacketWithOptions(gopacket.CaptureInfo{Timestamp: time.Unix(1, 2), CaptureLength: len(frame), Length: len(frame)}, frame,
				pcapgo.NgPacketOptions{Flags: &pcapgo.NgEpbFlags{Direction: pcapgo.NgEpbFlagDirectionOutbound}})
		}
	}
	if err != nil || w.Flush() != nil {
		t.Fatal(err)
	}
	return out.String()
}

// layered is a frame for each way of wrapping a packet, and the columns it sets.
func layered(t testing.TB) (frames [][]byte, want []string) {
	const ip, udp = layers.EthernetTypeIPv4, layers.IPProtocolUDP
	ports := &layers.UDP{SrcPort: 1, DstPort: 2}
	add := func(columns string, stack ...gopacket.SerializableLayer) {
		frames, want = append(frames, frameOf(t, stack...)), append(want, columns)
	}
	const plain, wrapped = "src_ip=10.0.0.1 proto=udp dst_port=2", "src_ip=10.0.0.1 inner_src_ip=10.0.0.2 inner_proto=udp inner_dst_port=2 "
	add(plain+" vlan=7", ethernet(layers.EthernetTypeQinQ), &layers.Dot1Q{VLANIdentifier: 5, Type: layers.EthernetTypeDot1Q}, &layers.Dot1Q{VLANIdentifier: 7, Type: ip}, ipv4(1, udp), ports)
	add(plain, ethernet(layers.EthernetTypeMPLSUnicast), &layers.MPLS{Label: 9}, &layers.MPLS{Label: 8, StackBottom: true}, ipv4(1, udp), ports)
	add(plain, ethernet(layers.EthernetTypePPPoESession), &layers.PPPoE{Version: 1, Type: 1}, &layers.PPP{PPPType: layers.PPPTypeIPv4}, ipv4(1, udp), ports)
	later := ipv4(1, udp)
	later.FragOffset = 100
	add("src_ip=10.0.0.1 proto=udp", ethernet(ip), later, ports)
	add("src_ip=10.0.0.1 proto=icmp", ethernet(ip), ipv4(1, layers.IPProtocolICMPv4), &layers.ICMPv4{TypeCode: 3 << 8}, ipv4(2, udp), ports)
	add("src_ip=10.0.0.1 proto=253", ethernet(ip), ipv4(1, 253))
	add("src_ip=::1 proto=udp dst_port=2", ethernet(layers.EthernetTypeIPv6), &layers.IPv6{Version: 6, SrcIP: net.IPv6loopback, DstIP: net.IPv6loopback, NextHeader: layers.IPProtocolIPv6Destination},
		gopacket.Payload{protoFragment, 0, 1, 4, 0, 0, 0, 0}, &layers.IPv6Fragment{NextHeader: udp, MoreFragments: true}, ports)
	add(wrapped+"proto=ipip tunnel=ipip", ethernet(ip), ipv4(1, layers.IPProtocolIPv4), ipv4(2, udp), ports)
	add(wrapped+"proto=gre tunnel=gre", ethernet(ip), ipv4(1, layers.IPProtocolGRE), &layers.GRE{KeyPresent: true, SeqPresent: true, Protocol: ip}, ipv4(2, udp), ports)
	add(wrapped+"proto=udp dst_port=4789 tunnel=vxlan", ethernet(ip), ipv4(1, udp), &layers.UDP{DstPort: 4789}, &layers.VXLAN{ValidIDFlag: true},
		ethernet(layers.EthernetTypeDot1Q), &layers.Dot1Q{VLANIdentifier: 7, Type: ip}, ipv4(2, udp), ports)
	add(wrapped+"proto=udp dst_port=6081 tunnel=geneve", ethernet(ip), ipv4(1, udp), &layers.UDP{DstPort: 6081}, gopacket.Payload{1, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0}, ipv4(2, udp), ports)
	return frames, want
}

func TestLayers(t *testing.T) {
	frames, want := layered(t)
	columns := strings.Fields("ts iface direction vlan src_ip proto dst_port tunnel inner_src_ip inner_proto inner_dst_port")
	rows, _ := scan(t, captureOf(t, frames...), 0, columns...)
	for i := range frames {
		row := accesstest.Row{"ts": "1970-01-01T00:00:01.000000002Z", "iface": "eth0", "direction": "out"}
		for pair := range strings.FieldsSeq(want[i]) {
			name, value, _ := strings.Cut(pair, "=")
			row[name] = value
		}
		accesstest.Expect(t, rows[i], row, columns...)
	}
}

// recorder is a connection that keeps what is written to it and has nothing to read.
type recorder struct {
	net.Conn
	written []byte
}

func (r *recorder) Read([]byte) (int, error) { return 0, io.EOF }

func (r *recorder) Write(p []byte) (int, error) {
	r.written = append(r.written, p...)
	return len(p), nil
}

// helloSegments is crypto/tls's ClientHello in segments of 100, 500 and more bytes.
func helloSegments(t testing.TB, port layers.TCPPort, name string) (frames [][]byte) {
	conn := &recorder{}
	if tls.Client(conn, &tls.Config{ServerName: name}).Handshake() == nil {
		t.Fatal("a handshake with nobody succeeded")
	}
	hello := conn.written[:5+binary.BigEndian.Uint16(conn.written[3:])]
	for _, part := range [][2]int{{0, 100}, {100, 600}, {600, len(hello)}} {
		frames = append(frames, frameOf(t, ethernet(layers.EthernetTypeIPv4), ipv4(1, layers.IPProtocolTCP),
			&layers.TCP{SrcPort: port, DstPort: 8443, Seq: uint32(part[0] - 300)}, gopacket.Payload(hello[part[0]:part[1]])))
	}
	return frames
}

func TestServerNameIsOnThePacketThatCompletesTheHello(t *testing.T) {
	a, b := helloSegments(t, 1, "a.example"), helloSegments(t, 2, "b.example")
	content := captureOf(t, a[0], b[0], b[2], a[1], b[0], a[2], b[1], a[2])
	rows, _ := scan(t, content, 0, "tls_sni", "length")
	if got := strings.Join(accesstest.Column(rows, "tls_sni"), " "); got != "NULL NULL NULL NULL NULL a.example b.example NULL" {
		t.Error(got)
	}
	if got, _ := scan(t, content, 50, "tls_sni", "length"); !slices.Equal(sorted(got), sorted(rows)) {
		t.Error("in small blocks:", got)
	}
}

func TestCutAndDamagedFiles(t *testing.T) {
	content := generated(t, 10)
	frames, _ := layered(t)
	ng := captureOf(t, frames...)
	for _, c := range []struct {
		content    string
		rows       int
		unreadable int64
		problem    string
	}{
		{"", 0, 0, ""},
		{content[:len(content)-1], 9, 1, ""},
		{ng[:len(ng)-9], len(frames) - 1, 1, ""},
		{content + strings.Repeat("\xff", 16), 10, 0, "damaged after packet 10: a record claims 4294967295 bytes"},
		{content + strings.Repeat("\x00", 64), 10, 0, "damaged after packet 10"},
		{"some text, and no capture", 0, 0, "not a pcap or pcapng file"},
		{captureOf(t, frames[0][:30]), 1, 1, ""},
	} {
		rows, stats := scan(t, c.content, 0)
		if len(rows) != c.rows || stats.Unreadable != c.unreadable || (len(stats.Problems) > 0) != (c.problem != "") || !strings.Contains(fmt.Sprint(stats.Problems), c.problem) {
			t.Errorf("%d rows and %+v, want %d, %d unreadable and %q", len(rows), stats, c.rows, c.unreadable, c.problem)
		}
	}
}

func TestMangledPacketsAreSteadyRows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	samples, _ := layered(t)
	samples = append(samples, helloSegments(t, 1, "a.example")...)
	samples = append(samples, frameOf(t, ethernet(layers.EthernetTypeIPv4), ipv4(1, layers.IPProtocolUDP), &layers.UDP{DstPort: 53},
		&layers.DNS{Questions: []layers.DNSQuestion{{Name: []byte("a.example"), Type: layers.DNSTypeA}}}))
	var frames [][]byte
	for range 5000 {
		frame := slices.Clone(samples[r.IntN(len(samples))])
		for range r.IntN(4) {
			frame[r.IntN(min(len(frame), 120))] = byte(r.Uint32())
		}
		frames = append(frames, frame[:min(len(frame), r.IntN(2*len(frame)))])
	}
	root := t.TempDir()
	accesstest.Write(t, root, "x", captureOf(t, frames...))
	if rows, _ := accesstest.Scan(t, Source, accesstest.Request(t, root, "x"), "length"); len(rows) != len(frames) {
		t.Errorf("%d rows, want %d", len(rows), len(frames))
	}
	accesstest.Steady(t, Source, root, "x")
}

func FuzzScan(f *testing.F) {
	frames, _ := layered(f)
	f.Add(generated(f, 20))
	f.Add(captureOf(f, append(frames, helloSegments(f, 1, "a.example")...)...))
	f.Fuzz(func(t *testing.T, content string) {
		whole, _ := scan(t, content, 0)
		if split, _ := scan(t, content, 33); !slices.Equal(sorted(whole), sorted(split)) {
			t.Error("the rows differ in small blocks")
		}
	})
}

func BenchmarkScan(b *testing.B) {
	accesstest.Benchmark(b, Source, generated(b, 500_000), "length", "src_ip,dst_ip,dst_port,length", "dns_qname", "tls_sni")
}
