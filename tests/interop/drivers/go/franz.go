package main

import (
	"context"
	"log"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var background = context.Background()

func franzSend(client *kgo.Client, topic string, keys []string) {
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(key), Value: valueOf(key)})
	}
	check(client.ProduceSync(background, records...).FirstErr())
}

func franzRelay(options []kgo.Opt, source, target string, count int) {
	session := must(kgo.NewGroupTransactSession(append(options,
		kgo.TransactionalID("relay"), kgo.ConsumerGroup("relay"), kgo.ConsumeTopics(source))...))
	defer session.Close()
	var keys []string
	for len(keys) < count {
		fetches := session.PollFetches(background)
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { keys = append(keys, string(record.Key)) })
	}
	check(session.Begin())
	franzSend(session.Client(), target, keys)
	if !must(session.End(background, kgo.TryCommit)) {
		log.Panic("the transaction was aborted")
	}
}

func franzMember(options []kgo.Opt, group, topic, isolation string) {
	var owned []int32
	assigned := func(_ context.Context, _ *kgo.Client, added map[string][]int32) {
		owned = append(owned, added[topic]...)
		sayOwned(owned)
	}
	lost := func(_ context.Context, _ *kgo.Client, taken map[string][]int32) {
		owned = slices.DeleteFunc(owned, func(p int32) bool { return slices.Contains(taken[topic], p) })
		sayOwned(owned)
	}
	// This takes the place of the client's own callback, which commits too.
	revoked := func(ctx context.Context, client *kgo.Client, taken map[string][]int32) {
		check(client.CommitUncommittedOffsets(background))
		lost(ctx, client, taken)
	}
	options = append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.OnPartitionsAssigned(assigned), kgo.OnPartitionsRevoked(revoked), kgo.OnPartitionsLost(lost))
	if isolation == "read_committed" {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	client := must(kgo.NewClient(options...))
	defer client.Close()
	for ctx := untilNextLine(); ; {
		fetches := client.PollFetches(ctx)
		fetches.EachRecord(func(r *kgo.Record) { sayRecord(r.Partition, r.Offset, r.Key, r.Value) })
		if ctx.Err() != nil {
			return
		}
		check(fetches.Err())
	}
}

func franzCommands(address, variant string) map[string]command {
	options := []kgo.Opt{kgo.SeedBrokers(address), kgo.DisableClientMetrics()}
	if variant == "franz-go-consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	options = slices.Clip(options)
	transactional := sync.OnceValue(func() *kgo.Client {
		return must(kgo.NewClient(append(options, kgo.TransactionalID("driver"))...))
	})
	// Each has a client of its own, since a client answers from the metadata that it has kept.
	administer := func(work func(*kadm.Client, []string) []string) command {
		return func(words []string) []string {
			admin := must(kadm.NewOptClient(options...))
			defer admin.Close()
			return work(admin, words)
		}
	}
	return map[string]command{
		"produce": func(words []string) []string {
			client := must(kgo.NewClient(options...))
			defer client.Close()
			franzSend(client, words[0], words[1:])
			return nil
		},
		"transact": func(words []string) []string {
			check(transactional().BeginTransaction())
			franzSend(transactional(), words[0], words[2:])
			check(transactional().EndTransaction(background, words[1] == "commit"))
			return nil
		},
		"relay": func(words []string) []string {
			franzRelay(options, words[0], words[1], int(number(words[2])))
			return nil
		},
		"member": func(words []string) []string {
			franzMember(options, words[0], words[1], words[2])
			return nil
		},
		"create": administer(func(admin *kadm.Client, words []string) []string {
			configs := map[string]*string{words[2]: &words[3]}
			must(admin.CreateTopic(background, number(words[1]), 1, configs, words[0]))
			return nil
		}),
		"delete": administer(func(admin *kadm.Client, words []string) []string {
			must(admin.DeleteTopic(background, words[0]))
			return nil
		}),
		"topics": administer(func(admin *kadm.Client, _ []string) []string {
			return must(admin.ListTopics(background)).Names()
		}),
		"partitions": administer(func(admin *kadm.Client, words []string) []string {
			topic := must(admin.ListTopics(background, words[0]))[words[0]]
			return []string{strconv.Itoa(len(topic.Partitions))}
		}),
		"setting": administer(func(admin *kadm.Client, words []string) []string {
			configs := must(admin.DescribeTopicConfigs(background, words[0]))[0].Configs
			index := slices.IndexFunc(configs, func(c kadm.Config) bool { return c.Key == words[1] })
			return []string{*configs[index].Value}
		}),
		"alter": administer(func(admin *kadm.Client, words []string) []string {
			changes := []kadm.AlterConfig{{Name: words[1], Value: &words[2]}}
			check(must(admin.AlterTopicConfigs(background, changes, words[0]))[0].Err)
			return nil
		}),
		"grow": administer(func(admin *kadm.Client, words []string) []string {
			check(must(admin.UpdatePartitions(background, int(number(words[1])), words[0])).Error())
			return nil
		}),
		"trim": administer(func(admin *kadm.Client, words []string) []string {
			var offsets kadm.Offsets
			offsets.AddOffset(words[0], number(words[1]), int64(number(words[2])), -1)
			check(must(admin.DeleteRecords(background, offsets)).Error())
			return nil
		}),
		"groups": administer(func(admin *kadm.Client, _ []string) []string {
			return must(admin.ListGroups(background)).Groups()
		}),
		"forget": administer(func(admin *kadm.Client, words []string) []string {
			must(admin.DeleteGroup(background, words[0]))
			return nil
		}),
	}
}
