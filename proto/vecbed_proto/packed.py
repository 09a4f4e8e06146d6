"""`Frame` with each column as raw bytes.

On the wire a packed column is the same as a `bytes` field. Reading it as one lets a host copy a
whole column at once, where the generated class would make a Python object of every value.
"""

from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

from vecbed_proto import testbed_pb2


def _frame_class() -> Any:
    file = FileDescriptorProto.FromString(testbed_pb2.DESCRIPTOR.serialized_pb)
    for message in file.message_type:
        for field in message.field:
            if field.label == FieldDescriptorProto.LABEL_REPEATED:
                field.label = FieldDescriptorProto.LABEL_OPTIONAL
                field.type = FieldDescriptorProto.TYPE_BYTES
                field.ClearField("type_name")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("vecbed.v1.Frame"))


PackedFrame = _frame_class()
