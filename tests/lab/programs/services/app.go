// Known work in Go, with garbage for its collector. With an argument it writes its own profile there, and ends.
package main

import (
	"log"
	"os"
	"runtime/pprof"
	"time"
)

var kept [4096]*[64]*int

func step(total, i int) int {
	return (total*31 + i) % 1000003
}

//go:noinline
func checksum(count int) (total int) {
	for i := 0; i < count; i++ {
		total = step(total, i)
	}
	return total
}

//go:noinline
func handle(round int) {
	total := checksum(10000)
	for i := 0; i < 4; i++ {
		kept[(round*4+i)%len(kept)] = &[64]*int{&total}
	}
}

func serve() {
	for round := 0; ; round++ {
		handle(round)
	}
}

func main() {
	if len(os.Args) == 1 {
		serve()
	}
	file, err := os.Create(os.Args[1])
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	go serve()
	time.Sleep(time.Second)
	pprof.StopCPUProfile()
}
