package generate

import (
	"strings"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

func TestPacketsAreValidAndSkewed(t *testing.T) {
	const records = 20_000
	capture := logText(t, Packets, 1, records)
	if capture != logText(t, Packets, 1, records) || capture == logText(t, Packets, 2, records) {
		t.Error("the packets do not follow from the seed")
	}
	reader, err := pcapgo.NewReader(strings.NewReader(capture))
	if err != nil {
		t.Fatal(err)
	}
	kinds, senders, total := map[gopacket.LayerType]int{}, map[gopacket.Endpoint]int{}, 0
	for data, info, err := reader.ReadPacketData(); err == nil; data, info, err = reader.ReadPacketData() {
		packet := gopacket.NewPacket(data, layers.LinkTypeEthernet, gopacket.NoCopy)
		if failure := packet.ErrorLayer(); failure != nil && info.CaptureLength == info.Length {
			t.Fatalf("packet %d: %v", total, failure.Error())
		}
		for _, layer := range packet.Layers() {
			kinds[layer.LayerType()]++
		}
		senders[packet.NetworkLayer().NetworkFlow().Src()]++
		total++
	}
	if total != records {
		t.Errorf("%d packets, want %d", total, records)
	}
	for _, kind := range []gopacket.LayerType{layers.LayerTypeTCP, layers.LayerTypeDNS, layers.LayerTypeIPv6, layers.LayerTypeICMPv4} {
		if kinds[kind] == 0 {
			t.Errorf("no packet has %s", kind)
		}
	}
	busy := 0
	for _, n := range senders {
		if n > records/100 {
			busy++
		}
	}
	if busy == 0 || busy > len(senders)/10 {
		t.Errorf("%d of %d senders are busy", busy, len(senders))
	}
}
