// Command asm writes the AVX2 kernel of package csv. It is a module of its own
// so that avo is no dependency of the product.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	build.ConstraintExpr("!purego")
	build.TEXT("markAVX2", build.NOSPLIT, "func(marks *uint64, words int, data *byte, set *[4]byte)")
	build.Pragma("noescape")
	build.Doc("markAVX2 fills one or more words with a bit for each byte of data that is in the set.")
	marks := build.Load(build.Param("marks"), build.GP64())
	words := build.Load(build.Param("words"), build.GP64())
	data := build.Load(build.Param("data"), build.GP64())
	set := build.Load(build.Param("set"), build.GP64())
	var members [4]reg.VecVirtual
	for i := range members {
		members[i] = build.YMM()
		build.VPBROADCASTB(operand.Mem{Base: set, Disp: i}, members[i])
	}

	build.Label("word")
	for half := range 2 {
		bytes, found, same, bits := build.YMM(), build.YMM(), build.YMM(), build.GP32()
		build.VMOVDQU(operand.Mem{Base: data, Disp: 32 * half}, bytes)
		build.VPCMPEQB(bytes, members[0], found)
		for _, member := range members[1:] {
			build.VPCMPEQB(bytes, member, same)
			build.VPOR(same, found, found)
		}
		build.VPMOVMSKB(found, bits)
		build.MOVL(bits, operand.Mem{Base: marks, Disp: 4 * half})
	}
	build.ADDQ(operand.U8(64), data)
	build.ADDQ(operand.U8(8), marks)
	build.DECQ(words)
	build.JNZ(operand.LabelRef("word"))
	build.VZEROUPPER()
	build.RET()
	build.Generate()
}
