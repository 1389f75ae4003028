"""Writes the TFRecord files in cases/ with TensorFlow's own writer."""

from pathlib import Path

import tensorflow as tf

CASES = Path(__file__).parent / "cases"


def feature(values):
    values = values if isinstance(values, list) else [values]
    if values and isinstance(values[0], (bytes, str)):
        strings = [value.encode() if isinstance(value, str) else value for value in values]
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=strings))
    if values and isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def features(**named):
    return tf.train.Features(feature={name: feature(values) for name, values in named.items()})


def example(**named):
    return tf.train.Example(features=features(**named))


def png(level):
    return tf.io.encode_png(tf.constant([[[level]]], tf.uint8)).numpy()


def write(name, records, compression=""):
    with tf.io.TFRecordWriter(str(CASES / name), compression) as writer:
        for record in records:
            writer.write(record if isinstance(record, bytes) else record.SerializeToString(deterministic=True))


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def unpacked():
    """TensorFlow packs its lists. Other writers give each value a tag, and its parser must agree."""
    floats = field(2, b"\x0d\x00\x00\xc0\x3f" + b"\x0d\x00\x00\x20\xc0")
    integers = field(3, b"\x08\x03" + b"\x08\x04")
    entries = [field(1, field(1, name) + field(2, value)) for name, value in [(b"b", integers), (b"a", floats)]]
    record = field(1, b"".join(entries))
    assert tf.train.Example.FromString(record) == example(a=[1.5, -2.5], b=[3, 4])
    return record


people = [
    example(age=30, place=[0.5, 1.5], town="Oslo", kind="owner", income=2.5, review="fine café"),
    example(age=41, place=[2.0, 3.0], town="Bern", kind="guest", income=4.0, review="dull"),
    example(age=[], place=[4.0, 5.0], kind="guest", income=1.0, review=""),
]
write("people", people)
write("people.gz", people, "GZIP")
write("new_people", [example(place=[6.0, 7.0], age=52, town="Rome")])
write("twins", [example(a=i % 8, label=i % 2) for i in range(24)])
write("lists", [example(ids=ids, label=len(ids)) for ids in ([16777217, 2], [], [5])])
write("pictures", [example(photo=png(level), id=level, pet=pet) for level, pet in [(7, "dog"), (9, "cat")]])
write("pairs", [example(left=png(1), right=png(2), raw=b"\xff\x00", score="2.5")])
write("unpacked", [unpacked()])
steps = tf.train.FeatureLists(feature_list={"steps": tf.train.FeatureList(feature=[feature(1.0), feature(2.0)])})
write("sequence", [tf.train.SequenceExample(context=features(size=2, label=1), feature_lists=steps)])
