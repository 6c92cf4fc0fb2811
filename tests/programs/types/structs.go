// As accesses.c, for Go.
package main

type Inner struct{ a, b int64 }

// So large that an access to its end would not fault through a nil pointer.
type Big struct {
	first byte
	table [600]int64
	inner Inner
}

//= struct main.Big: inner.b
//? nil check
func far(big *Big) int64 { return big.inner.b }

//? nil check
func addressOnly(big *Big) *Inner { return &big.inner }

//= struct main.Big: first
func firstByte(big *Big) byte { return big.first }

//= struct main.Inner: b
func inSlice(items []Inner, i int) int64 { return items[i].b }

type Outer struct {
	inner *Inner
	other int64
}

type Counted struct {
	count int
	inner *Inner
}

//= struct main.Outer: inner
func innerOf(outer *Outer) *Inner { return outer.inner }

// The result comes back in the register that passed an *Outer.
//= struct main.Inner: b
func ofResult(outer *Outer) int64 { return innerOf(outer).b }

//= struct main.Outer: inner
func counted(count int, outer *Outer) Counted { return Counted{count, outer.inner} }

// So does the second word of this one.
//? untyped pointer
func ofSecondWord(outer *Outer) int64 { return counted(1, outer).inner.b }

func main() {
	outer := &Outer{&Inner{}, 0}
	println(ofResult(outer), ofSecondWord(outer))
	big := &Big{}
	println(far(big), addressOnly(big), firstByte(big), inSlice([]Inner{{}}, 0))
}
