//go:build !noprofiler

package main

import (
	"os"
	"runtime/pprof"
)

func writeProfile(path string) {
	file, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	if err := pprof.WriteHeapProfile(file); err != nil {
		panic(err)
	}
}
