// Writes each JSON value on stdin again with encoding/json, and a NUL after it.
package main

import (
	"encoding/json"
	"log"
	"os"
)

func main() {
	decoder := json.NewDecoder(os.Stdin)
	for decoder.More() {
		var value any
		if err := decoder.Decode(&value); err != nil {
			log.Fatal(err)
		}
		text, err := json.Marshal(value)
		if err == nil {
			_, err = os.Stdout.Write(append(text, 0))
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
