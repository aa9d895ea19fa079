// franz-go and Sarama, on the line protocol of ../README.md.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
)

// A command takes the words after its name, and returns the words of its answer.
type command func(words []string) []string

var input = bufio.NewReader(os.Stdin)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func number(word string) int32 {
	return int32(must(strconv.ParseInt(word, 10, 32)))
}

func valueOf(key string) []byte {
	return fmt.Appendf(nil, `{"key":"%s"}`, key)
}

func sayRecord(partition int32, offset int64, key, value []byte) {
	if value == nil {
		value = []byte("null")
	}
	fmt.Printf("record %d %d %s %s\n", partition, offset, key, value)
}

func sayOwned(partitions []int32) {
	fmt.Println("owns", strings.Trim(fmt.Sprint(partitions), "[]"))
}

// The context ends when a member has to leave.
func untilNextLine() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		must(input.ReadString('\n'))
	}()
	return ctx
}

func main() {
	address, variant := os.Args[1], os.Args[2]
	commandsOf := saramaCommands
	if strings.HasPrefix(variant, "franz-go") {
		commandsOf = franzCommands
	}
	commands := commandsOf(address, variant)
	for {
		line, err := input.ReadString('\n')
		if err != nil {
			return
		}
		words := strings.Fields(line)
		fmt.Println("ok", strings.Join(commands[words[0]](words[1:]), " "))
	}
}
