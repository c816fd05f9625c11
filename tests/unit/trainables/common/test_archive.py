import io
import pickle
import zipfile

import numpy as np
import pytest

from trainables.common import archive


def test_a_pickle_in_a_checkpoint_is_refused_and_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").mkdir, ()

    array = io.BytesIO()
    np.save(array, np.array([Trap()]))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archived:
        archived.writestr("index.npy", array.getvalue())
    for content in (file.getvalue(), pickle.dumps(Trap())):
        with pytest.raises(archive.Unreadable):
            archive.unpack(content)
    assert not (tmp_path / "sprung").exists()
