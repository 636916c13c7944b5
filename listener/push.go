package listener

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/commit"
	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/push"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/quarantine"
)

// Receipt is what became of a pushed event.
type Receipt struct {
	Status       ledger.Outcome    `json:"status"`
	OperationID  string            `json:"operationId,omitzero"`
	QuarantineID int64             `json:"quarantineId,string,omitzero"`
	Reason       quarantine.Reason `json:"reason,omitzero"`
	Code         ledger.Code       `json:"code,omitzero"`
	Detail       string            `json:"detail,omitzero"`
	Fields       []string          `json:"fields,omitempty"` // that differ, in a conflict
}

// pushes is the way in for pushed events.
type pushes struct {
	*stream
	door     push.Door
	gatherer push.Gatherer
	adopted  bool          // the stored definition was last seen to suit this process
	parsing  chan struct{} // a parsed event can be many times its size, so few are parsed at once
	networks atomic.Pointer[[]string]
}

func (p *pushes) prepare(s *stream, config Push) {
	p.stream, p.parsing = s, make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))
	p.door = push.Door{Rules: s.rules, Redactor: quarantine.NewRedactor(config.Redact...)}

	w := s.writer()
	w.Patience, w.OnFault = patience/4, s.monitor.commitFault
	p.gatherer.Commit = func(items []*commit.Item) error {
		err := p.commit(w, items)
		if err == nil {
			s.monitor.locked(func() { s.monitor.count(items) })
		} else if fault.IsHalt(err) || fault.IsUsage(err) {
			s.listener.askToReassess() // so that the replica shows as unready
		}
		return err
	}
}

// commit stores the process's definition first, and again if the database has
// lost it. A running replica does not wait to lead the stream for that, since
// it could take no push during a rolling change.
//
// It has a context of its own, since senders may leave while others still wait.
func (p *pushes) commit(w *commit.Writer, items []*commit.Item) error {
	for {
		justAdopted := !p.adopted
		if justAdopted {
			if err := p.adopt(context.Background(), w, p.listener.running()); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		err := w.Commit(ctx, commit.Delivery{Items: items})
		cancel()
		p.adopted = !errors.Is(err, commit.ErrOtherDefinition) && !errors.Is(err, ledger.ErrNoStream)
		if p.adopted || justAdopted {
			return err
		}
	}
}

// Push commits up to 1,000 JSON events and returns a receipt for each, in
// order. Concurrent calls share commits. After an error any of the events may
// have been committed, and all can safely be pushed again.
func (l *Listener) Push(ctx context.Context, events ...[]byte) ([]Receipt, error) {
	switch {
	case !l.config.Push.Enabled:
		return nil, fault.Usage("pushing is not enabled")
	case len(events) == 0 || len(events) > push.MaxBatch:
		return nil, fault.Usage("a batch takes 1 to %d events", push.MaxBatch)
	}
	items, err := l.pushes.admit(ctx, events)
	if err != nil {
		return nil, err
	}
	if err := l.pushes.gatherer.Submit(ctx, items); err != nil {
		return nil, err
	}

	receipts := make([]Receipt, len(items))
	for i, item := range items {
		r := Receipt{Status: item.Result.Outcome, OperationID: item.OperationID}
		if entry := item.Result.Entry; entry != nil {
			r.QuarantineID, r.Reason, r.Detail = entry.ID, entry.Reason, entry.Detail
		}
		if refusal := item.Result.Refusal; refusal != nil {
			r.Code, r.Detail = refusal.Code(), refusal.Error()
			if conflict, ok := errors.AsType[*ledger.ConflictError](refusal); ok {
				r.Fields = conflict.Fields
			}
		}
		receipts[i] = r
	}
	return receipts, nil
}

func (p *pushes) admit(ctx context.Context, events [][]byte) (items []*commit.Item, err error) {
	select {
	case p.parsing <- struct{}{}:
		defer func() { <-p.parsing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	networks := func() ([]string, error) { return p.networkNames(ctx) }
	items = make([]*commit.Item, len(events))
	for i, event := range events {
		if items[i], err = p.door.Admit(event, networks); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// networkNames returns what an event may call the network: the configured one,
// or else those that the Horizon streams are bound to.
func (p *pushes) networkNames(ctx context.Context) ([]string, error) {
	if known := p.networks.Load(); known != nil {
		return *known, nil
	}
	names := []string{p.Network}
	for _, s := range p.listener.streams {
		if p.Network != "" || s == p.stream {
			break
		}
		cursor, err := ledger.ReadCursor(ctx, p.listener.db.DB, s.Name)
		if s.Network == "" && (err != nil || cursor.Network == "") {
			return nil, errors.Join(errors.New("the network is not known until Horizon has been reached"), err)
		}
		names = append(names, s.Network, cursor.Network)
	}
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
	if slices.Contains(names, passphraseOf(Testnet)) {
		names = append(names, Testnet)
	}
	if slices.Contains(names, passphraseOf(Public)) {
		names = append(names, Public, "mainnet", "pubnet")
	}
	p.networks.Store(&names)
	return names, nil
}
