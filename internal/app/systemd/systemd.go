// Package systemd tells the service manager how the daemon is doing. Outside
// systemd it does nothing.
package systemd

import (
	"context"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/tidemark/tidemark/internal/retry"
)

// Supervise reports that the daemon is ready, then its status until ctx ends,
// then that it is stopping. It feeds the watchdog only while alive returns true.
func Supervise(ctx context.Context, alive func() bool, status func() string) {
	if !notify(daemon.SdNotifyReady) {
		return
	}
	defer notify(daemon.SdNotifyStopping)
	interval := 2 * time.Second
	watchdog, _ := daemon.SdWatchdogEnabled(false) // 0 if the unit sets none
	if watchdog > 0 {
		interval = min(interval, watchdog/3)
	}
	retry.Every(ctx, interval, func() {
		notify("STATUS=" + status())
		if watchdog > 0 && alive() {
			notify(daemon.SdNotifyWatchdog)
		}
	})
}

func notify(state string) bool {
	sent, _ := daemon.SdNotify(false, state) // if messages fail, systemd's own timeouts take over
	return sent
}
