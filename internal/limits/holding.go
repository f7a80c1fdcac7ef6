package limits

// OpenBlobs bounds the files of segments that are kept open for reading.
const OpenBlobs = 256
