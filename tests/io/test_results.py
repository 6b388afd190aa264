import errno
import os
import shutil
import signal

import pytest

from fathomer import InputError
from fathomer.io.files import children
from fathomer.io.results import Results, result_file


def run(out, frames, suffixes=(".png",), files=("table.csv",), kind="example", inputs=(), text="new", **options):
    planned = {frame: [frame + suffix for suffix in suffixes] for frame in frames}
    with Results(out, kind, inputs=inputs, files=files, frames=planned, **options) as results:
        for frame in results.until_stopped(frames):
            for name in planned[frame]:
                with results.file(name, frame) as path:
                    path.write_text(text)
        for name in files:
            with results.file(name) as path:
                path.write_text(text)


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if not file.name.startswith(".")}


def test_a_run_can_be_repeated_and_other_frames_stay(tmp_path):
    run(tmp_path, "ab", (".png", ".npy"), ("table.csv", "page.html"), text="old")
    run(tmp_path, "a")
    assert contents(tmp_path) == {"a.png": "new", "b.png": "old", "b.npy": "old", "table.csv": "new"}


@pytest.mark.parametrize("origin", ["user", "edited", "other kind"])
def test_anothers_file_is_replaced_only_with_overwrite(tmp_path, origin):
    if origin != "user":
        run(tmp_path, "", kind="other" if origin == "other kind" else "example", text="ours")
    if origin != "other kind":
        (tmp_path / "table.csv").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"table\.csv.*--overwrite"):
        run(tmp_path, "a")
    assert contents(tmp_path) == before
    run(tmp_path, "a", overwrite=True)
    assert contents(tmp_path)["table.csv"] == "new"


def test_a_stale_file_that_the_user_edited_is_kept(tmp_path):
    run(tmp_path, "a", (".png", ".txt"))
    (tmp_path / "a.txt").write_text("mine")
    run(tmp_path, "a")
    assert contents(tmp_path)["a.txt"] == "mine"


def test_an_input_is_never_replaced_or_deleted_under_any_name(tmp_path):
    out, link = tmp_path / "out", tmp_path / "link.csv"
    run(out, "", text="old")
    link.symlink_to(out / "table.csv")
    with pytest.raises(InputError, match="replace this input"):
        run(out, "", inputs=[[link]], overwrite=True)
    with pytest.raises(InputError, match="one of the inputs"):
        run(out, "", inputs=[out / ".." / "out"], overwrite=True)
    with pytest.raises(InputError, match="one of the inputs"):
        result_file(out / "table.csv", [link], overwrite=True)
    run(out, "a", files=(), inputs=[link])
    assert link.read_text() == "old"


def test_a_file_inside_an_input_folder_is_an_input(tmp_path):
    (tmp_path / "left").mkdir()
    (tmp_path / "left" / "a.png").write_text("frame")
    with pytest.raises(InputError, match="replace this input"):
        run(tmp_path / "left", "a", inputs=[tmp_path], overwrite=True)


def test_two_recordings_never_mix(tmp_path):
    run(tmp_path, "abc", series="first dive", text="old")
    run(tmp_path, "d", series="first dive", text="old")
    with pytest.raises(InputError, match="another recording"):
        run(tmp_path, "ab", series="second dive")
    with pytest.raises(InputError, match="another recording"):
        run(tmp_path, "x", series="second dive", exclusive=True)
    run(tmp_path, "ab", series="second dive", overwrite=True)
    assert contents(tmp_path) == {"a.png": "new", "b.png": "new", "table.csv": "new"}
    assert "dive" not in (tmp_path / ".fathomer-results").read_text()


def test_data_is_never_written_among_other_images(tmp_path):
    (tmp_path / "theirs.jpg").write_text("frame")
    with pytest.raises(InputError, match=r"theirs\.jpg.*read as one of the new frames"):
        run(tmp_path, "a", is_data=True, overwrite=True)


def test_results_are_not_read_as_frames_but_data_is(tmp_path):
    run(tmp_path, "a", is_data=True, files=())
    run(tmp_path, "", files=["mosaic.png"], kind="mosaic")
    assert [file.name for file in children(tmp_path)] == ["a.png"]


def test_an_unusable_folder_is_refused_first_and_none_is_made_early(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="nothing can be written"):
        Results(tmp_path / "file" / "out", "example", inputs=[])
    Results(tmp_path / "new", "example", inputs=[])
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_work_so_far_marked_and_then_acts(tmp_path, number):
    seen = []

    def host_handler(*_):
        seen.append(contents(tmp_path))

    earlier = signal.signal(number, host_handler)
    try:
        with Results(tmp_path, "example", inputs=[], files=["done.txt"]) as results:
            done = []
            for item in results.until_stopped("abc"):
                done.append(item)
                if item == "b":
                    os.kill(os.getpid(), number)
            with results.file("done.txt") as path:
                path.write_text("".join(done))
        assert signal.getsignal(number) is host_handler
    finally:
        signal.signal(number, earlier)
    assert results.partial and seen[0]["done.txt"] == "ab" and "PARTIAL-example.txt" in seen[0]
    run(tmp_path, "a")
    assert set(contents(tmp_path)) == {"a.png", "table.csv"}


def test_a_full_disk_leaves_whole_files_only(tmp_path):
    run(tmp_path, "a", text="old")
    with pytest.raises(OSError, match=r"No space.*a\.png"), Results(tmp_path, "example", inputs=[]) as results:  # noqa: SIM117
        with results.file("a.png", "a") as path:
            path.write_text("cu")
            raise OSError(errno.ENOSPC, "No space left on device")
    assert contents(tmp_path)["a.png"] == "old" and "PARTIAL-example.txt" in contents(tmp_path)
    assert not list(tmp_path.glob(".partial-*"))


def test_a_single_file_can_be_made_again_beside_its_data_but_never_replaces_it(tmp_path):
    (tmp_path / "data.yaml").write_text("labels")
    with pytest.raises(InputError, match="one of the inputs"):
        result_file(tmp_path / "data.yaml", [tmp_path], overwrite=True)
    result_file(tmp_path / "pairs.h5", [tmp_path], overwrite=False).write_text("pairs")
    with pytest.raises(InputError, match="--overwrite"):
        result_file(tmp_path / "pairs.h5", [tmp_path], overwrite=False)
    assert result_file(tmp_path / "pairs.h5", [tmp_path], overwrite=True) == tmp_path / "pairs.h5"


def test_a_copied_folder_still_knows_its_results(tmp_path):
    run(tmp_path / "first", "a", (".png", ".npy"), text="old" * 10**6)
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile)
    run(copy, "a")
    assert set(contents(copy)) == {"a.png", "table.csv"}


def test_overwrite_also_deletes_a_frames_unlisted_results(tmp_path):
    for name in ("a.png", "a.npy", "b.npy", "a.txt"):
        (tmp_path / name).write_text("old")
    run(tmp_path, "a", siblings=lambda frame: [f"{frame}.png", f"{frame}.npy"], overwrite=True)
    assert contents(tmp_path) == {"a.png": "new", "table.csv": "new", "b.npy": "old", "a.txt": "old"}


def test_reruns_do_not_grow_the_ledger(tmp_path):
    for number in range(12):
        run(tmp_path, ["a", "b"], text=f"run {number}")
    assert len((tmp_path / ".fathomer-results").read_text().split("\n")) <= 1 + 2 * 3
    (tmp_path / "a.png").write_text("the user's")
    run(tmp_path, ["b"])
    with pytest.raises(InputError, match="has been changed"):
        run(tmp_path, ["a"])


def test_overwriting_a_folder_without_a_ledger_leaves_none_of_its_old_results(tmp_path):
    options = {"files": ["table.csv", "summary.json"], "other_files": ["*.html"], "overwrite": True}
    for name in ("table.csv", "report.html"):
        (tmp_path / name).write_text("the user's")
    run(tmp_path, ["a"], **options)
    assert (tmp_path / "report.html").exists()
    (tmp_path / ".fathomer-results").unlink()
    run(tmp_path, ["a"], **options)
    assert not (tmp_path / "report.html").exists() and (tmp_path / "table.csv").exists()
