// For a C program to link or load: Go that is called from C, and calls C, which calls Go.
package main

/*
void c_work(void);
*/
import "C"

import "runtime"

var sink int

// Its name ends as that of the cold part of a C function does.
//
//go:noinline
func cold(limit int) (sum int) {
	for i := 0; i < limit; i++ {
		sum += i * i
	}
	return sum
}

//go:noinline
//export calledBack
func calledBack() {
	sink += cold(1000000)
}

//export Serve
func Serve() {
	var statistics runtime.MemStats

	runtime.ReadMemStats(&statistics)
	C.c_work()
}

func main() {}
