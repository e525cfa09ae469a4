import hashlib
import tempfile
from pathlib import Path

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save

from forgetd.settings import Settings
from forgetd.store.objects import Objects
from forgetd.store.store import ModelStore

tensors = st.dictionaries(st.text("abc", min_size=1), st.lists(st.integers(0, 3), max_size=3))
sound = tensors.map(lambda own: save({name: torch.tensor(values) for name, values in own.items()}))
damaged = st.builds(
    lambda content, at, junk: content[:at] + junk, sound, st.integers(0, 200), st.binary(max_size=20)
)


@settings(max_examples=60)
@given(
    contents=st.lists(sound | damaged, min_size=1, max_size=3),
    cut=st.tuples(st.integers(0, 99), st.integers(0, 99)),
)
def test_any_line_of_files_reads_back_whole_and_in_any_range(contents, cut):
    with tempfile.TemporaryDirectory() as folder:
        store, local, version = ModelStore(Objects(Settings(data_dir=folder))), Path(folder, "local"), None
        local.mkdir()
        for number, content in enumerate(contents):
            (local / "model.safetensors").write_bytes(content)
            (file,) = (version := store.publish(local, f"version-{number}", version)).files
            assert (file.size, file.sha256) == (len(content), hashlib.sha256(content).hexdigest())
            assert b"".join(store.read(file, 0, file.size)) == content
            assert b"".join(store.read(file, cut[0], sum(cut))) == content[cut[0] : sum(cut)]
        assert not store.publish(local, "again", version).added
