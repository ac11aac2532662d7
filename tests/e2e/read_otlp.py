"""Reads OTLP requests with the protocol's own definitions, checks the rules that those state, and
prints the profiles of each as JSON. It runs under
the Python of conda-forge's opentelemetry-proto."""
import json
import sys
from pathlib import Path

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2
from opentelemetry.proto.profiles.v1development import profiles_pb2


class Tables:
    """Looks items up, and remembers which were."""

    def __init__(self, dictionary):
        self.tables = {field.name.removesuffix("_table"): getattr(dictionary, field.name)
                       for field in dictionary.DESCRIPTOR.fields}
        self.used = {name: {0} for name in self.tables}

    def __call__(self, name, index):
        assert index >= 0
        self.used[name].add(index)
        return self.tables[name][index]

    def check(self):
        for name, table in self.tables.items():
            items = [item if name == "string" else item.SerializeToString() for item in table]
            assert not items[0], f"{name} 0 is not empty"
            assert len(set(items)) == len(items), f"a {name} is there twice"
            assert len(self.used[name]) == len(items), f"a {name} is not used"


def unique(pairs):
    result = {key: getattr(value, value.WhichOneof("value")) for key, value in pairs}
    assert len(result) == len(pairs)
    return result


def attributes(get, indices):
    items = [get("attribute", index) for index in indices]
    return unique([(get("string", item.key_strindex), item.value) for item in items])


def frames(get, location):
    mapping = get("mapping", location.mapping_index)
    assert mapping.memory_start <= location.address <= mapping.memory_limit and location.lines
    for line in location.lines:
        function = get("function", line.function_index)
        yield {"name": get("string", function.name_strindex), "line": line.line,
               "system_name": get("string", function.system_name_strindex),
               "file": get("string", function.filename_strindex), "address": location.address,
               "library": get("string", mapping.filename_strindex),
               **attributes(get, mapping.attribute_indices)}


def read_profile(get, profile):
    identities = {(sample.stack_index, frozenset(sample.attribute_indices))
                  for sample in profile.samples}
    assert len(identities) == len(profile.samples)
    assert len(profile.profile_id) == 16 and any(profile.profile_id)
    assert profile.period_type == profile.sample_type
    samples = []
    for sample in profile.samples:
        [value] = sample.values
        stack = [frame for index in get("stack", sample.stack_index).location_indices
                 for frame in frames(get, get("location", index))]
        samples.append({"value": value, "stack": stack,
                        **attributes(get, sample.attribute_indices)})
    return {"type": [get("string", profile.sample_type.type_strindex),
                     get("string", profile.sample_type.unit_strindex)],
            "id": profile.profile_id.hex(), "time": profile.time_unix_nano,
            "duration": profile.duration_nano, "period": profile.period, "samples": samples}


def read(data):
    request = profiles_service_pb2.ExportProfilesServiceRequest.FromString(data)
    assert profiles_pb2.ProfilesData.FromString(data).dictionary == request.dictionary
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has unknown fields"
    get = Tables(request.dictionary)
    profiles = [{"resource": unique([(pair.key, pair.value) for pair in outer.resource.attributes]),
                 "scope": scoped.scope.name, **read_profile(get, profile)}
                for outer in request.resource_profiles for scoped in outer.scope_profiles
                for profile in scoped.profiles]
    get.check()
    return profiles


if __name__ == "__main__":
    json.dump([read(Path(name).read_bytes()) for name in sys.argv[1:]], sys.stdout)
