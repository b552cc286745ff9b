//go:build mapping

package main

/*
#include <sys/mman.h>

__attribute__((noinline)) static int map_in_c(void)
{
	return mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}
*/
import "C"

// Maps a MiB in each round.
func init() { eachRound = func() { C.map_in_c() } }
