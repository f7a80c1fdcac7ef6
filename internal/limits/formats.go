package limits

// Packet captures.
const (
	// CaptureRecordBytes bounds one packet, or one block of a pcapng file.
	CaptureRecordBytes = 16 << 20
	// CaptureInterfaces bounds the interfaces that one pcapng section declares.
	CaptureInterfaces = 1 << 16
	// TunnelDepth bounds the tunnels that are opened, one inside another.
	TunnelDepth = 4
	// ClientHelloBytes bounds a TLS ClientHello that is put together from packets.
	ClientHelloBytes = 16 << 10
	// PendingClientHellos bounds the unfinished ClientHellos that a capture
	// remembers. Past it, the oldest is forgotten.
	PendingClientHellos = 1024
)
