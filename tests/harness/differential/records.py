"""Record batches, as far as the comparison looks into them. harness.wire.batch() makes one."""

import struct

from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import calc_crc32c

from harness.differential.messages import Struct

HEADER = struct.Struct(">qiibIhiqqqhii")
CHECKED_FROM, PRODUCER_ID_AT = 21, 43


def _split(data):
    """The whole batches of format 2 at the start of `data`, and the rest."""
    batches = []
    while len(data) >= HEADER.size:
        _, length, _, magic, *_ = HEADER.unpack_from(data)
        if magic != 2 or not HEADER.size <= 12 + length <= len(data):
            break
        batches.append(data[: 12 + length])
        data = data[12 + length :]
    return batches, data


def with_producer_ids(data, replace):
    """A checksum that was wrong stays wrong."""

    def patch(batch):
        (old_id,) = struct.unpack_from(">q", batch, PRODUCER_ID_AT)
        new = bytearray(batch)
        struct.pack_into(">q", new, PRODUCER_ID_AT, replace(old_id))
        if new != batch:
            change = calc_crc32c(batch[CHECKED_FROM:]) ^ calc_crc32c(bytes(new[CHECKED_FROM:]))
            struct.pack_into(">I", new, CHECKED_FROM - 4, HEADER.unpack_from(batch)[4] ^ change)
        return bytes(new)

    batches, rest = _split(data)
    return b"".join(map(patch, batches)) + rest


def decode(data):
    """A flat list of records, each with what its batch says of it. Like a client, it drops a last
    batch that was cut short. A batch with no records shows as one whose `empty` is true."""
    found = []
    for batch in _split(data)[0]:
        base, _, epoch, _, _, flags, delta, _, _, *producer, _ = HEADER.unpack_from(batch)
        parsed = DefaultRecordBatch(batch)
        assert parsed.validate_crc(), "a fetched batch has a wrong checksum"
        records = [(r.offset, r.timestamp, r.key, r.value, r.headers) for r in parsed]
        for offset, timestamp, key, value, headers in records or [(base + delta, -1, *[None] * 3)]:
            record = Struct(offset=offset, timestamp=timestamp, key=key, value=value)
            record.update(headers=tuple(headers or ()), leader_epoch=epoch, empty=not records)
            record.update(log_append_time=bool(flags & 8), transactional=bool(flags & 16))
            record.update(control=bool(flags & 32), codec=flags & 7, batch_offset=base)
            record.update(producer_id=producer[0], producer_epoch=producer[1])
            record.update(sequence=producer[2] + offset - base if producer[2] >= 0 else -1)
            found.append(record)
    return found


def committed_offsets(partition):
    """Of the fetched records that a read_committed consumer would give its application."""
    ahead = sorted(partition.aborted_transactions or [], key=lambda each: each.first_offset)
    dropping, offsets = set(), []
    for record in partition.records or []:
        while ahead and ahead[0].first_offset <= record.offset:
            dropping.add(ahead.pop(0).producer_id)
        if record.control and record.key == bytes(4):
            dropping.discard(record.producer_id)
        elif not record.control and not (record.transactional and record.producer_id in dropping):
            offsets.append(record.offset)
    return offsets
