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

// CSV, JSON and Parquet files.
const (
	// RecordBytes bounds a row of CSV or an object of JSON.
	RecordBytes = 32 << 20
	// RowFields bounds the fields of a row of CSV, blank ones at its end included.
	RowFields = 1 << 16
	// RecordNesting bounds the depth of a JSON object or a Parquet schema.
	RecordNesting = 200
	// ColumnNameBytes bounds the name that a file gives a column.
	ColumnNameBytes = 4096
	// ProfileCacheBytes bounds the descriptions of files that a process remembers.
	ProfileCacheBytes = 8 << 20

	// ParquetFooterBytes bounds a Parquet file's metadata.
	ParquetFooterBytes = 128 << 20
	// ParquetFooterItems bounds the entries of all the lists in that metadata.
	ParquetFooterItems = 4 << 20
	// ParquetPageBytes bounds a page, once decompressed and decoded.
	ParquetPageBytes = 256 << 20
)

// generate_series.
const (
	// SeriesInOrder is the longest series that comes in order.
	SeriesInOrder = 1 << 20
	// SeriesByMonths bounds a series whose step has months. Timestamps span fewer.
	SeriesByMonths = 10_000
)
