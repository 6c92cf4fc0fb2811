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

func main() {
	big := &Big{}
	println(far(big), addressOnly(big), firstByte(big), inSlice([]Inner{{}}, 0))
}
