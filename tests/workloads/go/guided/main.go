// Its hot calls are ones that Go optimizes only with a profile.
package main

import "workloads/workload"

type shape interface{ area(n int) int }

type square struct{ side int }
type circle struct{ radius int }

func (s *square) area(n int) int {
	for i := 0; i < 40; i++ {
		n = n*s.side + i
	}
	return n
}

func (c *circle) area(n int) int { return n * c.radius }

// Too long to be inlined without a profile.
func mix(n int) int {
	for i := 0; i < 4; i++ {
		n = (n ^ n>>3) * 31
		n = (n ^ n>>5) * 37
		n = (n ^ n>>7) * 41
		n = (n ^ n>>9) * 43
		n = (n ^ n>>11) * 47
		n = (n ^ n>>13) * 53
		n = (n ^ n>>15) * 59
		n = (n ^ n>>17) * 61
		n = (n ^ n>>19) * 67
		n = (n ^ n>>21) * 71
	}
	return n
}

// Always inlined.
func step(n int) int {
	n++
	return mix(n) // hot call
}

//go:noinline
func work(s shape, n int) int {
	if n == 12345 {
		n = mix(n) // cold call
	}
	for i := 0; i < 100000; i++ {
		n = step(n)
		n = s.area(n) // hot method
	}
	return n
}

var shapes = []shape{&square{3}, &circle{2}}
var result int

func main() {
	workload.WaitForStart()
	for hasTime := workload.Budget(1000); hasTime(); {
		result = work(shapes[0], result)
	}
}
