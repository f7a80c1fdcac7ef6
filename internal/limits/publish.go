package limits

// Building a publication.
const (
	// PublishedRowsBytes bounds the rows of one publication, as they are in memory,
	// and PublicationRows their number.
	PublishedRowsBytes = 4 << 30
	PublicationRows    = 100_000_000
	// PublishedRowBytes bounds one published row.
	PublishedRowBytes = 4 << 20
	// PublicationIndexes bounds a publication's range indexes.
	PublicationIndexes = 16
	// IndexLeafEntries is the size past which a leaf of a range index splits.
	IndexLeafEntries = 4096
)
