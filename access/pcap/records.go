package pcap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/pierql/pier/internal/limits"
)

type direction uint8

const (
	unknownDirection direction = iota
	inbound
	outbound
)

// The times of a frame whose record has none, or one that does not fit.
const (
	noTime  = math.MinInt64
	badTime = math.MinInt64 + 1
)

// frame is a packet's record: where its bytes lie in a block, and what the file
// says about it.
type frame struct {
	nanos      int64
	iface      *iface // nil in a classic file
	at, caplen int32
	length     uint32
	link       uint16
	direction  direction
}

// iface is an interface that a pcapng section declares.
type iface struct {
	name    string
	link    uint16
	snaplen uint32
	// A time is so many units, of which perSecond make a second, after offset.
	perSecond uint64
	offset    int64
}

// The first four bytes of a file, read as big-endian or as little-endian.
const (
	magicMicros   = 0xa1b2c3d4
	magicNanos    = 0xa1b23c4d
	magicModified = 0xa1b2cd34 // Kuznetzov's, with 8 more bytes in each record
	magicSection  = 0x0a0d0d0a
	magicOrder    = 0x1a2b3c4d
)

// The blocks and options of pcapng that matter here.
const (
	blockInterface = 1
	blockOldPacket = 2
	blockSimple    = 3
	blockEnhanced  = 6

	optionName       = 2
	optionFlags      = 2
	optionResolution = 9
	optionTimeOffset = 14
)

const (
	fileHeaderBytes = 24
	nanosPerSecond  = 1_000_000_000
)

var errNotCapture = errors.New("not a pcap or pcapng file")

// walker finds the records of a file, which it is shown from start to end.
type walker struct {
	started, ng, bigEndian bool

	// Of a classic file.
	link         uint16
	tickNanos    int64
	recordHeader int

	// Of a pcapng section.
	interfaces []*iface
}

func (w *walker) u32(b []byte) uint32 {
	n := binary.LittleEndian.Uint32(b)
	if w.bigEndian {
		return bits.ReverseBytes32(n)
	}
	return n
}

func (w *walker) u16(b []byte) uint16 {
	if w.bigEndian {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

// walk appends the packets of data's leading whole records and returns how many
// bytes those take.
func (w *walker) walk(data []byte, frames []frame) (_ []frame, used int, err error) {
	if !w.started {
		if used, err = w.start(data); !w.started {
			return frames, 0, err
		}
	}
	if w.ng {
		return w.walkBlocks(data, frames)
	}
	for len(data)-used >= w.recordHeader {
		h := data[used : used+16]
		caplen, length := w.u32(h[8:]), w.u32(h[12:])
		if caplen > limits.CaptureRecordBytes || length == 0 && caplen == 0 && w.u32(h) == 0 {
			return frames, used, badRecord(caplen)
		}
		at := used + w.recordHeader
		if int(caplen) > len(data)-at {
			break
		}
		frames = append(frames, frame{})
		f := &frames[len(frames)-1]
		f.nanos = int64(w.u32(h))*nanosPerSecond + int64(w.u32(h[4:]))*w.tickNanos
		f.at, f.caplen, f.length, f.link = int32(at), int32(caplen), length, w.link
		used = at + int(caplen)
	}
	return frames, used, nil
}

func badRecord(size uint32) error {
	if size > limits.CaptureRecordBytes {
		return fmt.Errorf("a record claims %d bytes, over the limit of %d", size, limits.CaptureRecordBytes)
	}
	return fmt.Errorf("a record claims %d bytes, which is impossible", size)
}

// start reads a classic file's header, or finds that the file is pcapng.
func (w *walker) start(data []byte) (used int, err error) {
	if len(data) < 4 {
		return 0, nil
	}
	w.bigEndian, w.tickNanos, w.recordHeader = data[0] == magicMicros>>24, 1000, 16
	switch w.u32(data) {
	case magicSection:
		w.started, w.ng = true, true
		return 0, nil
	case magicMicros:
	case magicNanos:
		w.tickNanos = 1
	case magicModified:
		w.recordHeader = 24
	default:
		return 0, errNotCapture
	}
	if len(data) < fileHeaderBytes {
		return 0, nil
	}
	w.started, w.link = true, uint16(w.u32(data[20:])) // the high half describes the checksum
	return fileHeaderBytes, nil
}

func (w *walker) walkBlocks(data []byte, frames []frame) (_ []frame, used int, err error) {
	const framing = 12 // the type, and the size twice
	for len(data)-used >= framing {
		kind := w.u32(data[used:])
		if kind == magicSection {
			w.bigEndian, w.interfaces = data[used+8] == magicOrder>>24, nil
			if w.u32(data[used+8:]) != magicOrder {
				return frames, used, errors.New("a section has no byte-order mark")
			}
		}
		size := w.u32(data[used+4:])
		if size < framing || size%4 != 0 || size > limits.CaptureRecordBytes {
			return frames, used, badRecord(size)
		}
		if int(size) > len(data)-used {
			break
		}
		end := used + int(size) - 4
		if w.u32(data[end:]) != size {
			return frames, used, errors.New("a block's two lengths differ")
		}
		switch body := data[used+8 : end]; kind {
		case blockInterface:
			err = w.addInterface(body)
		case blockEnhanced, blockOldPacket:
			frames, err = w.addPacket(frames, body, used+8, kind)
		case blockSimple:
			frames, err = w.addSimplePacket(frames, body, used+8)
		}
		if err != nil {
			break
		}
		used += int(size)
	}
	return frames, used, err
}

var errShortBlock = errors.New("a block is too short for what it holds")

// option returns the value of the first option with that code, or nil.
func (w *walker) option(options []byte, code uint16) []byte {
	for len(options) >= 4 && w.u16(options) != 0 {
		end := 4 + int(w.u16(options[2:]))
		if end > len(options) {
			break
		}
		if w.u16(options) == code {
			return options[4:end]
		}
		options = options[min(padded(end), len(options)):]
	}
	return nil
}

func padded(n int) int { return (n + 3) &^ 3 }

func (w *walker) addInterface(body []byte) error {
	if len(body) < 8 {
		return errShortBlock
	}
	if len(w.interfaces) == limits.CaptureInterfaces {
		return fmt.Errorf("a section has over %d interfaces", limits.CaptureInterfaces)
	}
	const longestName = 1024
	options := body[8:]
	name := w.option(options, optionName)
	in := &iface{
		name: strings.TrimRight(string(name[:min(len(name), longestName)]), "\x00"),
		link: w.u16(body), snaplen: w.u32(body[4:]), perSecond: 1_000_000,
	}
	if in.name == "" {
		in.name = strconv.Itoa(len(w.interfaces))
	}
	if resolution := w.option(options, optionResolution); len(resolution) == 1 {
		in.perSecond = unitsPerSecond(resolution[0])
	}
	if offset := w.option(options, optionTimeOffset); len(offset) == 8 {
		high, low := offset[4:], offset
		if w.bigEndian {
			high, low = low, high
		}
		in.offset = int64(w.u32(high))<<32 | int64(w.u32(low))
	}
	w.interfaces = append(w.interfaces, in)
	return nil
}

// unitsPerSecond is a power of two or of ten, or 0 if that does not fit.
func unitsPerSecond(resolution byte) uint64 {
	const binaryUnit, largestPowerOfTen = 0x80, 19
	if resolution&binaryUnit != 0 {
		return 1 << (resolution &^ binaryUnit)
	}
	if resolution > largestPowerOfTen {
		return 0
	}
	units := uint64(1)
	for range resolution {
		units *= 10
	}
	return units
}

func (in *iface) nanos(units uint64) int64 {
	const latestSecond = math.MaxInt64/nanosPerSecond - 1
	if in.perSecond == 0 {
		return badTime
	}
	whole, part := units/in.perSecond, units%in.perSecond
	seconds := int64(whole) + in.offset
	if whole > latestSecond || seconds > latestSecond || seconds < -latestSecond {
		return badTime
	}
	high, low := bits.Mul64(part, nanosPerSecond)
	fraction, _ := bits.Div64(high, low, in.perSecond)
	return seconds*nanosPerSecond + int64(fraction)
}

func (w *walker) undeclared(id uint32) error {
	return fmt.Errorf("a packet is from interface %d, but its section declares %d", id, len(w.interfaces))
}

func (w *walker) addPacket(frames []frame, body []byte, at int, kind uint32) ([]frame, error) {
	const header = 20
	if len(body) < header || int64(w.u32(body[12:])) > int64(len(body)-header) {
		return frames, errShortBlock
	}
	id, caplen := w.u32(body), int(w.u32(body[12:]))
	if kind == blockOldPacket {
		id = uint32(w.u16(body))
	}
	if id >= uint32(len(w.interfaces)) {
		return frames, w.undeclared(id)
	}
	in := w.interfaces[id]
	f := frame{
		nanos: in.nanos(uint64(w.u32(body[4:]))<<32 | uint64(w.u32(body[8:]))),
		at:    int32(at + header), caplen: int32(caplen), length: w.u32(body[16:]), iface: in, link: in.link,
	}
	if flags := w.option(body[header+padded(caplen):], optionFlags); len(flags) == 4 {
		f.direction = direction(w.u32(flags) & 3 % 3)
	}
	return append(frames, f), nil
}

func (w *walker) addSimplePacket(frames []frame, body []byte, at int) ([]frame, error) {
	if len(body) < 4 {
		return frames, errShortBlock
	}
	if len(w.interfaces) == 0 {
		return frames, w.undeclared(0)
	}
	in, length := w.interfaces[0], w.u32(body)
	caplen := min(length, uint32(len(body)-4))
	if in.snaplen != 0 {
		caplen = min(caplen, in.snaplen)
	}
	return append(frames, frame{nanos: noTime, at: int32(at + 4), caplen: int32(caplen), length: length, iface: in, link: in.link}), nil
}
