"""`--dry-run`, `--no-backup`, and flags with invalid values."""

import pytest

from tests.support.traces import FAULTY, folder, kernel, snapshot


def test_a_dry_run_says_the_same_and_writes_nothing(cli_json, tmp_path):
    folder(tmp_path, FAULTY.replace(b"\n", b"\r\n"), kernel(), kernel()[:-30])
    before = snapshot(tmp_path, backups=True)
    planned = cli_json("repair", tmp_path, "--dry-run", status=0)
    assert snapshot(tmp_path, backups=True) == before
    assert cli_json("repair", tmp_path, status=0) == planned | {"dry_run": False}


def test_no_backup_keeps_none(cli, tmp_path):
    cli("repair", folder(tmp_path, FAULTY), "--no-backup", status=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kernel-1.traceg", "kernelslist.g"]
    assert cli("undo", tmp_path, status=0).stdout == "Nothing to undo.\n"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--select", "postexit"], "did you mean 'post-exit'?"),
        (["--sim", "1.4"], "one of 1.2, 1.3, dev25, 2.0"),
        (["--memory", "lots"], "such as 512M"),
        (["--substitute", "F2FP"], "OLD=NEW"),
        (["--relabel", "89"], "opcode tables only for"),
        (["--gpu-config", "absent.config"], "absent.config: No such file"),
    ],
)
def test_a_wrong_flag_is_explained_and_nothing_is_written(cli, tmp_path, flags, said):
    before = snapshot(folder(tmp_path, FAULTY), backups=True)
    assert said in cli("repair", tmp_path, *flags, status=2).stderr
    assert snapshot(tmp_path, backups=True) == before
