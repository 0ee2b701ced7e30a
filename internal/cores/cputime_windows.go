package cores

import (
	"time"

	"golang.org/x/sys/windows"
)

// cpuTime is what the process has used so far.
func cpuTime() time.Duration {
	var start, exit, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &start, &exit, &kernel, &user) // it fails only on a bad handle
	ticks := (int64(kernel.HighDateTime)+int64(user.HighDateTime))<<32 + int64(kernel.LowDateTime) + int64(user.LowDateTime)
	return time.Duration(ticks) * 100
}
