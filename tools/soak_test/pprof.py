"""Reads as much of pprof as the checks need, without hostprof's help."""

import gzip
import re
from collections import defaultdict
from dataclasses import dataclass


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


class Message:
    """A protobuf message whose fields are all varints or have a length."""

    def __init__(self, data: bytes) -> None:
        self.varints: dict[int, list[int]] = defaultdict(list)
        self.blobs: dict[int, list[bytes]] = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = read_varint(data, at)
            value, at = read_varint(data, at)
            if key & 7 == 0:
                self.varints[key >> 3].append(value)
            elif key & 7 == 2 and at + value <= len(data):
                self.blobs[key >> 3].append(data[at:at + value])
                at += value
            else:
                raise ValueError(f"a malformed field {key >> 3}")

    def number(self, field: int) -> int:
        return (self.varints[field] or [0])[-1]

    def numbers(self, field: int) -> list[int]:
        values = list(self.varints[field])
        for packed in self.blobs[field]:
            at = 0
            while at < len(packed):
                value, at = read_varint(packed, at)
                values.append(value)
        return values

    def messages(self, field: int) -> list["Message"]:
        return [Message(blob) for blob in self.blobs[field]]


@dataclass
class Sample:
    functions: list[str]  # with their files
    labels: dict[str, str]


class Profile:
    def __init__(self, packed: bytes) -> None:
        self.message = Message(gzip.decompress(packed))
        self.strings = [text.decode() for text in self.message.blobs[6]]
        self.start_ns, self.duration_ns = self.message.number(9), self.message.number(10)
        comments = "\n".join(self.strings[index] for index in self.message.numbers(13))
        self.account = {key: int(digits)
                        for key, digits in re.findall(r"#hostprof\.(\w+)=(\d+)", comments)}

    def total(self) -> int:
        """In samples, or in microseconds if it is a profile of time."""
        values = [sample.numbers(2) for sample in self.message.messages(2)]
        if "microseconds" in self.account:
            return sum(value[-1] for value in values) // 1000
        return sum(value[0] for value in values)

    def samples(self) -> list[Sample]:
        names = {function.number(1):
                 f"{self.strings[function.number(2)]} {self.strings[function.number(4)]}"
                 for function in self.message.messages(5)}
        places = {location.number(1): [names[line.number(1)] for line in location.messages(4)]
                  for location in self.message.messages(4)}
        return [Sample([name for place in sample.numbers(1) for name in places[place]],
                       {self.strings[label.number(1)]: self.strings[label.number(2)]
                        for label in sample.messages(3)})
                for sample in self.message.messages(2)]
