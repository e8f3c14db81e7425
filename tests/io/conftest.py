import pytest

from cascadekit import read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file. What the reader said is then in `read.notes`."""

    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        read.notes = []
        return read_table(path, notify=read.notes.append, **options)

    return read
