import struct
from contextlib import closing

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter

from trainables.script.event_files import EventFiles
from trainables.script.read import Read


def test_scalars_of_each_kind_are_read_once_as_a_file_grows(tmp_path):
    packed = {"dtype": "DT_FLOAT", "tensor_content": struct.pack("<f", 2.5)}
    values = [
        {"tag": "return", "simple_value": 0.0},
        {"tag": "loss", "simple_value": 9.0},
        {"tag": "return", "tensor": packed},
        {"tag": "return", "tensor": {"dtype": "DT_DOUBLE", "double_val": [3.5]}},
        {"tag": "note", "tensor": {"dtype": "DT_STRING", "string_val": [b"text"]}},
    ]
    with closing(RecordWriter(str(tmp_path / "whole"))) as writer:
        for step, value in enumerate(values):
            writer.write(Event(step=step, summary={"value": [value]}).SerializeToString())
    events, read = EventFiles(Read(tensorboard="{dir}/run", tag="return"), tmp_path), []
    assert events.read() == []
    (tmp_path / "run/PPO_1").mkdir(parents=True)
    (tmp_path / "run/damaged.tfevents").write_bytes(b"\xff" * 64)
    with (tmp_path / "run/PPO_1/events.out.tfevents.1").open("wb", 0) as file:
        for byte in (tmp_path / "whole").read_bytes():
            file.write(bytes([byte]))
            read += events.read()
    assert [tuple(one.values()) for one in read] == [(0, 0), (2, 2.5), (3, 3.5)]
    assert events.tags == {"return", "loss"}
