// Produces stdin's lines to partition 0 with a Go client, then prints the whole partition.
//
//	goclients sarama|franz-go HOST:PORT TOPIC
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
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

// Sarama derives request versions from the configured Kafka release, without asking the broker.
func withSarama(address, topic string, values []string) {
	config := sarama.NewConfig()
	config.Version = sarama.V2_8_0_0
	config.ApiVersionsRequest = false
	config.Producer.Return.Successes = true
	client := must(sarama.NewClient([]string{address}, config))

	var messages []*sarama.ProducerMessage
	for _, value := range values {
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(value)})
	}
	producer := must(sarama.NewSyncProducerFromClient(client))
	check(producer.SendMessages(messages))
	check(producer.Close())

	end := must(client.GetOffset(topic, 0, sarama.OffsetNewest))
	consumer := must(sarama.NewConsumerFromClient(client))
	partition := must(consumer.ConsumePartition(topic, 0, sarama.OffsetOldest))
	for range end {
		message := <-partition.Messages()
		fmt.Printf("%d %s\n", message.Offset, message.Value)
	}
	check(partition.Close())
	check(client.Close())
}

func withFranz(address, topic string, values []string) {
	ctx := context.Background()
	client := must(kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics(topic), kgo.DisableClientMetrics()))
	defer client.Close()

	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	check(client.ProduceSync(ctx, records...).FirstErr())

	last := records[len(records)-1].Offset
	for seen := int64(-1); seen < last; {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		for _, record := range fetches.Records() {
			fmt.Printf("%d %s\n", record.Offset, record.Value)
			seen = record.Offset
		}
	}
}

func main() {
	var values []string
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		values = append(values, lines.Text())
	}
	check(lines.Err())
	clients := map[string]func(string, string, []string){"sarama": withSarama, "franz-go": withFranz}
	clients[os.Args[1]](os.Args[2], os.Args[3], values)
}
