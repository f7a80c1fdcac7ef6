package pcap

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
)

// quicVersion is what a version of QUIC fixes about its Initial packets, whose
// keys anyone can derive (RFC 9001 section 5.2, RFC 9369 section 3).
type quicVersion struct {
	number      uint32
	initialType byte
	salt        string
	label       string
}

var quicVersions = [...]quicVersion{
	{1, 0, "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a", "quic"},
	{0x6b3343cf, 1, "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9", "quicv2"},
}

// quicInitialBytes is the least size of a datagram with a client's Initial packet.
const quicInitialBytes = 1200

// inQUIC is serverName for a UDP payload.
func (h *hellos) inQUIC(data []byte, d *datagram, payload []byte) []byte {
	frames, id := h.quic.open(payload)
	if frames == nil {
		return nil
	}
	var origin [4]byte
	copy(origin[:], id)
	f := flowOf(data, d)
	a := h.pending[f]
	if a == nil || a.origin != binary.BigEndian.Uint32(origin[:]) {
		a = h.begin(f, binary.BigEndian.Uint32(origin[:]))
	}
	addCryptoFrames(a, frames)
	if !isWholeMessage(a.bytes[:a.whole]) {
		return nil
	}
	delete(h.pending, f)
	return nameInHello(a.bytes[:a.whole])
}

// addCryptoFrames reads frames up to the first kind that a client does not send
// along with its ClientHello.
func addCryptoFrames(a *assembly, frames quicBytes) {
	const padding, ping, crypto = 0, 1, 6
	for len(frames) > 0 {
		switch frames.varint() {
		case padding, ping:
		case crypto:
			at := frames.varint()
			a.add(at, frames.take(frames.varint()))
		default:
			return
		}
	}
}

// quicBytes is the unread part of a packet. Reading past its end gives nothing.
type quicBytes []byte

func (b *quicBytes) take(n uint64) []byte {
	if n > uint64(len(*b)) {
		*b = nil
		return nil
	}
	taken := (*b)[:n]
	*b = (*b)[n:]
	return taken
}

func (b *quicBytes) varint() (n uint64) {
	if len(*b) == 0 {
		return 0
	}
	for i, c := range b.take(1 << ((*b)[0] >> 6)) {
		if i == 0 {
			c &= 0x3f
		}
		n = n<<8 | uint64(c)
	}
	return n
}

// initialOpener decrypts clients' Initial packets.
type initialOpener struct{ header, plain []byte }

// open returns the frames and destination connection id of the client's Initial
// packet that starts a datagram, or nil.
func (o *initialOpener) open(payload []byte) (frames, id []byte) {
	const longHeader = 0x80
	if len(payload) < quicInitialBytes || payload[0]&longHeader == 0 {
		return nil, nil
	}
	for i := range quicVersions {
		v := &quicVersions[i]
		if binary.BigEndian.Uint32(payload[1:]) != v.number || payload[0]>>4&3 != v.initialType {
			continue
		}
		// A connection id has at most 20 bytes, so its length reads as a varint.
		rest := quicBytes(payload[5:])
		id = rest.take(rest.varint())
		rest.take(rest.varint()) // source connection id
		rest.take(rest.varint()) // token
		size := rest.varint()
		header := payload[:len(payload)-len(rest)]
		return o.decrypt(v, id, header, rest.take(size)), id
	}
	return nil, nil
}

func (o *initialOpener) decrypt(v *quicVersion, id, header, sealed []byte) []byte {
	const sampleAt = 4
	if len(sealed) < sampleAt+aes.BlockSize {
		return nil
	}
	aead, nonce, masker, err := v.clientKeys(id)
	if err != nil {
		return nil
	}
	var mask [aes.BlockSize]byte
	masker.Encrypt(mask[:], sealed[sampleAt:])
	o.header = append(o.header[:0], header...)
	o.header[0] ^= mask[0] & 0x0f
	numberBytes := int(o.header[0]&3) + 1
	for i, c := range sealed[:numberBytes] {
		o.header = append(o.header, c^mask[1+i])
		nonce[len(nonce)-numberBytes+i] ^= c ^ mask[1+i]
	}
	plain, err := aead.Open(o.plain[:0], nonce, sealed[numberBytes:], o.header)
	if err != nil { // a server's packet, or a client's later one
		return nil
	}
	o.plain = plain
	return plain
}

func (v *quicVersion) clientKeys(id []byte) (aead cipher.AEAD, iv []byte, masker cipher.Block, err error) {
	secret, err := hkdf.Extract(sha256.New, id, []byte(v.salt))
	expand := func(label string, size byte) []byte {
		label = "tls13 " + label
		key, failure := hkdf.Expand(sha256.New, secret, string([]byte{0, size, byte(len(label))})+label+"\x00", int(size))
		err = errors.Join(err, failure)
		return key
	}
	secret = expand("client in", sha256.Size)
	key, iv, maskKey := expand(v.label+" key", 16), expand(v.label+" iv", 12), expand(v.label+" hp", 16)
	block, keyErr := aes.NewCipher(key)
	masker, maskErr := aes.NewCipher(maskKey)
	if err = errors.Join(err, keyErr, maskErr); err != nil {
		return nil, nil, nil, err
	}
	aead, err = cipher.NewGCM(block)
	return aead, iv, masker, err
}
