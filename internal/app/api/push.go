package api

import (
	"fmt"
	"net/http"

	"github.com/tidemark/tidemark/internal/fault"
	"github.com/tidemark/tidemark/internal/push"
	"github.com/tidemark/tidemark/ledger"
	"github.com/tidemark/tidemark/listener"
)

func (s *server) pushOne(c *call) error {
	receipts, err := s.push(c, push.MaxEvent, func(body []byte) ([][]byte, error) { return [][]byte{body}, nil })
	if err != nil {
		return err
	}
	status := http.StatusAccepted
	switch receipt := receipts[0]; {
	case receipt.Status == ledger.Duplicate:
		status = http.StatusOK
	case receipt.Code == ledger.CodeConflict:
		status = http.StatusConflict
	case receipt.Status == ledger.Rejected:
		status = http.StatusBadRequest
	}
	return c.answer(status, receipts[0])
}

func (s *server) pushBatch(c *call) error {
	receipts, err := s.push(c, maxRequest, push.SplitBatch)
	if err != nil {
		return err
	}
	return c.answer(http.StatusOK, map[string][]listener.Receipt{"results": receipts})
}

func (s *server) push(c *call, limit int64, split func(body []byte) ([][]byte, error)) ([]listener.Receipt, error) {
	held := reservation{of: s.bodies}
	defer held.release()
	body, err := c.body(limit, held.grow)
	if err != nil {
		return nil, err
	}
	events, err := split(body)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%s", err)
	}
	receipts, err := s.listener.Push(c.Context(), events...)
	// This is the operator's mistake. As a usage error it would get a 400, and the sender would drop its events.
	if fault.IsUsage(err) {
		err = fmt.Errorf("the configuration does not fit the stream: %s", err.Error())
	}
	return receipts, err
}
