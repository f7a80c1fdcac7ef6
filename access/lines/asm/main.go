// Command asm writes the AVX2 kernels of package lines. It is a module of its
// own so that avo is no dependency of the product.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	build.ConstraintExpr("!purego")
	index("newlinesAVX2", false)
	index("stopsAVX2", true)
	findPair()
	build.Generate()
}

// index writes the positions of the newlines in whole 64-byte chunks and, if
// withStops, those of all stops and each newline's rank among them.
func index(name string, withStops bool) {
	if withStops {
		build.TEXT(name, build.NOSPLIT, "func(data *byte, from, to int, ends, ranks, stops *uint32, nEnds, nStops int) (newEnds, newStops int)")
	} else {
		build.TEXT(name, build.NOSPLIT, "func(data *byte, from, to int, ends *uint32, nEnds int) (newEnds int)")
	}
	build.Pragma("noescape")
	data, at, to, ends, nEnds := param("data"), param("from"), param("to"), param("ends"), param("nEnds")
	newline := splatByte('\n')
	var ranks, stops, nStops reg.Register
	var quote, backslash reg.VecVirtual
	if withStops {
		ranks, stops, nStops = param("ranks"), param("stops"), param("nStops")
		quote, backslash = splatByte('"'), splatByte('\\')
	}

	build.Label("chunk")
	var isNewline, isStop [2]reg.VecVirtual
	for half := range 2 {
		bytes := build.YMM()
		build.VMOVDQU(operand.Mem{Base: data, Index: at, Scale: 1, Disp: 32 * half}, bytes)
		isNewline[half] = equal(bytes, newline)
		if withStops {
			isStop[half] = equal(bytes, quote)
			build.VPOR(equal(bytes, backslash), isStop[half], isStop[half])
			build.VPOR(isNewline[half], isStop[half], isStop[half])
		}
	}
	newlineBits := bitsOf(isNewline)
	var stopBits reg.GPVirtual
	if withStops {
		stopBits = bitsOf(isStop)
	}

	// Most chunks have one newline or none, unpredictably. So one is always
	// written, and it is counted only if it was there.
	build.Label("newline")
	writePosition(newlineBits, at, slot(ends, nEnds))
	if withStops {
		rank := build.GP64()
		build.BLSMSKQ(newlineBits, rank)
		build.ANDQ(stopBits, rank)
		build.POPCNTQ(rank, rank)
		build.ADDQ(nStops, rank)
		build.MOVL(rank.As32(), slot(ranks, nEnds))
	}
	build.CMPQ(newlineBits, operand.U8(1))
	build.SBBQ(operand.I8(-1), nEnds)
	build.BLSRQ(newlineBits, newlineBits)
	build.JNZ(operand.LabelRef("newline"))

	if withStops {
		// Likewise, stops are written several at a time, and the excess overwritten.
		const atATime = 6
		next, count := build.GP64(), build.GP64()
		build.LEAQ(slot(stops, nStops), next)
		build.POPCNTQ(stopBits, count)
		build.ADDQ(count, nStops)
		build.Label("stops")
		for i := range atATime {
			writePosition(stopBits, at, operand.Mem{Base: next, Disp: 4 * i})
			build.BLSRQ(stopBits, stopBits)
		}
		build.LEAQ(operand.Mem{Base: next, Disp: 4 * atATime}, next)
		build.JNZ(operand.LabelRef("stops"))
	}

	build.ADDQ(operand.U8(64), at)
	build.CMPQ(at, to)
	build.JLT(operand.LabelRef("chunk"))
	build.VZEROUPPER()
	build.Store(nEnds, build.Return("newEnds"))
	if withStops {
		build.Store(nStops, build.Return("newStops"))
	}
	build.RET()
}

// findPair returns the first position in whole 64-byte chunks that holds first,
// with last at gap bytes past it, once both are ORed with fold; or else to.
func findPair() {
	build.TEXT("findPairAVX2", build.NOSPLIT, "func(data *byte, from, to, gap int, first, last, fold uint64) int")
	build.Pragma("noescape")
	data, at, to, far := param("data"), param("from"), param("to"), param("gap")
	build.ADDQ(data, far)
	first, last, fold := splat(param("first")), splat(param("last")), splat(param("fold"))

	build.Label("chunk")
	var hits [2]reg.VecVirtual
	for half := range 2 {
		near, distant := build.YMM(), build.YMM()
		build.VPOR(operand.Mem{Base: data, Index: at, Scale: 1, Disp: 32 * half}, fold, near)
		build.VPOR(operand.Mem{Base: far, Index: at, Scale: 1, Disp: 32 * half}, fold, distant)
		hits[half] = equal(near, first)
		build.VPAND(equal(distant, last), hits[half], hits[half])
	}
	bits := bitsOf(hits)
	build.JNZ(operand.LabelRef("found"))
	build.ADDQ(operand.U8(64), at)
	build.CMPQ(at, to)
	build.JLT(operand.LabelRef("chunk"))
	build.JMP(operand.LabelRef("done"))

	build.Label("found")
	build.TZCNTQ(bits, bits)
	build.ADDQ(bits, at)
	build.Label("done")
	build.VZEROUPPER()
	build.Store(at, build.ReturnIndex(0))
	build.RET()
}

func param(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

func slot(array, index reg.Register) operand.Mem {
	return operand.Mem{Base: array, Index: index, Scale: 4}
}

func splatByte(c byte) reg.VecVirtual {
	r := build.GP64()
	build.MOVQ(operand.U32(c), r)
	return splat(r)
}

func splat(r reg.Register) reg.VecVirtual {
	v := build.YMM()
	build.VMOVQ(r, v.AsX())
	build.VPBROADCASTB(v.AsX(), v)
	return v
}

func equal(a, b reg.VecVirtual) reg.VecVirtual {
	v := build.YMM()
	build.VPCMPEQB(a, b, v)
	return v
}

// bitsOf packs two comparisons into one bit a byte, and sets the zero flag.
func bitsOf(halves [2]reg.VecVirtual) reg.GPVirtual {
	low, high := build.GP64(), build.GP64()
	build.VPMOVMSKB(halves[0], low.As32())
	build.VPMOVMSKB(halves[1], high.As32())
	build.SHLQ(operand.U8(32), high)
	build.ORQ(high, low)
	return low
}

// writePosition stores the position of the lowest bit.
func writePosition(bits reg.GPVirtual, chunk reg.Register, to operand.Mem) {
	position := build.GP64()
	build.TZCNTQ(bits, position)
	build.ADDQ(chunk, position)
	build.MOVL(position.As32(), to)
}
