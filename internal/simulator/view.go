package simulator

import (
	"iter"
	"slices"
)

// A view is what a host has at the moment of one query.
type view struct {
	*Options
	chain  *Chain
	blocks []*block // from its oldest ledger to its newest, holes included
	base   string   // the start of every link

	// The oldest and newest ledgers that the host reports, which may differ from those in blocks.
	elder, latest uint32

	grown, changed <-chan struct{} // either closes when the view may be out of date
}

func (x *exchange) view() *view {
	s := x.server
	s.mu.Lock()
	v := &view{Options: s.options, chain: s.chain, changed: s.changed, base: "http://" + x.r.Host}
	s.mu.Unlock()
	switch {
	case v.Dialect != CurrentDialect:
		v.base = "https://old-horizon.example"
	case x.r.TLS != nil:
		v.base = "https://" + x.r.Host
	}

	var all []*block
	all, v.grown = v.chain.snapshot()
	first := int(v.chain.options.FirstLedger)
	start, end := max(int(v.Oldest)-first, 0), len(all)-int(v.Lag)
	if v.Frozen != 0 {
		end = min(end, int(v.Frozen)-first+1)
	}
	end -= int(x.fault.lag())
	for start < end && v.isHole(all[start]) {
		start++
	}
	for start < end && v.isHole(all[end-1]) {
		end--
	}
	if start >= end {
		return v
	}
	v.blocks = all[start:end]
	if !v.JustStarted {
		v.elder = all[start].sequence
		v.latest = all[max(start, end-1-int(v.StatusLag))].sequence
	}
	return v
}

func (v *view) isHole(b *block) bool { return slices.Contains(v.Holes, b.sequence) }

func (v *view) isHidden(id int64) bool { return len(v.Edit) > 0 && v.Edit[id].Hide }

// newest is the last ledger that the host has, whatever it reports.
func (v *view) newest() uint32 {
	if len(v.blocks) == 0 {
		return 0
	}
	return v.blocks[len(v.blocks)-1].sequence
}

// block returns a ledger, or nil if the host lacks it.
func (v *view) block(sequence uint32) *block {
	for b := range v.walk(sequence, false) {
		if b.sequence == sequence {
			return b
		}
		break
	}
	return nil
}

// walk yields the host's ledgers from the given one on, forwards or backwards.
func (v *view) walk(from uint32, descending bool) iter.Seq[*block] {
	return func(yield func(*block) bool) {
		if len(v.blocks) == 0 {
			return
		}
		offset := int(from) - int(v.blocks[0].sequence)
		i, step := max(offset, 0), 1
		if descending {
			i, step = min(offset, len(v.blocks)-1), -1
		}
		for ; 0 <= i && i < len(v.blocks); i += step {
			if !v.isHole(v.blocks[i]) && !yield(v.blocks[i]) {
				return
			}
		}
	}
}
