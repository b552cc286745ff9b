//go:build noprofiler

package main

// Nothing reads the heap profile, so the linker turns it off.
func writeProfile(string) {}
