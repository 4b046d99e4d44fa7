"""Moves Postern's clocks with libfaketime, so that no test waits for minutes."""

import glob


class Clock:
    """Start Postern with `env=clock.environment`."""

    def __init__(self, postern):
        self._postern = postern
        self._file = postern.folder / "clock"
        self.ahead = 0
        self.set(0)
        library, = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        self.environment = {
            "LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": str(self._file), "FAKETIME_NO_CACHE": "1",
            # ASan's allocator must not read the clock, since libfaketime allocates.
            "ASAN_OPTIONS": "verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1",
        }

    def advance(self, seconds):
        self.set(self.ahead + seconds)
        for _ in range(2):  # the first wakes the loop, and by the second its timers have run
            self._postern.get("/_fn/nowhere")

    def set(self, ahead):
        """Puts it that many seconds ahead of the real time, whether or not Postern is running."""
        self.ahead = ahead
        self._write(f"{ahead:+}")

    def crawl(self):
        """Until the next set(), a millisecond takes a second. Call it before Postern starts."""
        self._write(f"{self.ahead:+} x0.001")

    def _write(self, setting):
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{setting}\n")
        draft.replace(self._file)


class WallClock(Clock):
    """Moves only the wall clock, as setting the time does. It may go back too."""

    def __init__(self, postern):
        super().__init__(postern)
        self.environment["FAKETIME_DONT_FAKE_MONOTONIC"] = "1"
