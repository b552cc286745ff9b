// Go calls C, which calls Go, which calls C. With an argument, a goroutine sleeps in C as well.
package main

/*
#cgo thread_locals CFLAGS: -DTHREAD_LOCAL_WORDS=40000
void c_outer(void);
void c_spin(void);
void c_sleep(void);
*/
import "C"

import (
	"os"
	"workloads/workload"
)

var sink int

//go:noinline
func leaf(limit int) (sum int) {
	for i := 0; i < limit; i++ {
		sum += i * i
	}
	return sum
}

// Moves the goroutine's stack while C holds a frame pointer into it.
//
//go:noinline
func grow(depth int) int {
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + sink
}

//export calledBack
func calledBack() {
	sink += grow(1000) + leaf(1000000)
	C.c_spin()
}

//go:noinline
func callC(done chan int) {
	C.c_outer()
	done <- 0
}

//go:noinline
func sleepInC() {
	C.c_sleep()
}

func main() {
	done := make(chan int)
	if len(os.Args) > 1 {
		go sleepInC()
	}
	workload.WaitForStart()
	for hasTime := workload.Budget(600); hasTime(); <-done {
		go callC(done)
	}
}
