"""`make bench-gpu` must work on the day that there is a GPU."""

from benchmarks import shapes


def test_every_kind_of_work_is_measured(on_devices, monkeypatch, capsys):
    def run(device):
        monkeypatch.setattr("sys.argv", ["shapes", "--device", device, "--shapes", "tiny", "--tokens", "32"])
        shapes.main()

    on_devices(1, run)
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[1] for row in rows if float(row[2]) >= 0] == [
        "rollouts of one sample",
        "`seul` step",
        "guarded edit",
    ]
