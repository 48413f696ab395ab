package tabular

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// InParallel shares items 0 to count among workers, each of which newWorker makes.
func InParallel(ctx context.Context, threads, count int, newWorker func() func(item int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(threads, count) {
		group.Go(func() error {
			work := newWorker()
			for item := int(taken.Add(1)) - 1; item < count; item = int(taken.Add(1)) - 1 {
				if err := errors.Join(work(item), ctx.Err()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
