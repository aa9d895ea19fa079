// Writes payloads again with Go's protobuf, speaking as ProtobufPeer.java does. With "generated",
// fields come in the order of generated code, which has oneofs last; otherwise in any order.
package main

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"log"
	"os"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	writer := proto.MarshalOptions{Deterministic: os.Args[1] == "generated"}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<28)
	for lines.Scan() {
		parts := strings.Split(lines.Text(), ",")
		var set descriptorpb.FileDescriptorSet
		check(proto.Unmarshal(must(base64.StdEncoding.DecodeString(parts[0])), &set))
		files := must(protodesc.NewFiles(&set))
		last := must(files.FindFileByPath(set.File[len(set.File)-1].GetName()))
		reader := proto.UnmarshalOptions{Resolver: dynamicpb.NewTypes(files)}
		var written []string
		for _, part := range parts[1:] {
			message := dynamicpb.NewMessage(last.Messages().Get(0))
			check(reader.Unmarshal(must(base64.StdEncoding.DecodeString(part)), message))
			written = append(written, base64.StdEncoding.EncodeToString(must(writer.Marshal(message))))
		}
		fmt.Println(strings.Join(written, ","))
	}
	check(lines.Err())
}
