package cuda

import (
	"errors"
	"fmt"
	"slices"

	"lmx/kernels"
	"lmx/kernels/cuda/driver"
)

// cards are several GPUs that take turns. Weights and pages lie on one of them, and every other tensor on each.
type cards struct {
	members []*device
	turn    int // whose turn it is
	info    kernels.Info
	moving  []byte // a tensor on its way between two cards
}

// A spread is an allocation with a copy on some of the cards. It stands for the one on the card whose turn it is.
type spread struct {
	owner  *cards
	copies []*buffer
}

// OpenSeveral is Open for GPUs of one model, among which a model's layers can be split.
func OpenSeveral(gpus []driver.Driver, compute kernels.DType) (kernels.Device, error) {
	return openSeveral(gpus, compute, make([]findings, len(gpus)))
}

func openSeveral(gpus []driver.Driver, compute kernels.DType, found []findings) (kernels.Device, error) {
	if len(gpus) == 1 {
		return openOne(gpus[0], compute, found[0])
	}
	c := &cards{}
	var err error
	for i, gpu := range gpus {
		member, openErr := openOne(gpu, compute, found[i])
		if err = errors.Join(err, openErr); openErr == nil {
			c.members = append(c.members, member.(*device))
		}
	}
	if err == nil {
		err = c.describe()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// describe keeps the first card's numerics: the split changes no bit.
func (c *cards) describe() error {
	c.info = c.members[0].info
	for _, member := range c.members[1:] {
		if member.info.Numerics != c.info.Numerics {
			return fmt.Errorf("%s and %s may give different bits, so a model cannot be split between them; name cards of one model",
				c.info.Name, member.info.Name)
		}
		c.info.Memory = min(c.info.Memory, member.info.Memory)
	}
	c.info.Cards = len(c.members)
	c.info.Name, c.info.Memory = fmt.Sprintf("%d × %s", c.info.Cards, c.info.Name), int64(c.info.Cards)*c.info.Memory
	return nil
}

func (c *cards) Info() kernels.Info { return c.info }
func (c *cards) current() *device   { return c.members[c.turn] }

func (c *cards) Alloc(dtype kernels.DType, rows, cols int) (t kernels.Tensor, err error) {
	s := &spread{c, make([]*buffer, len(c.members))}
	for i, member := range c.members {
		// Zeroed, because a move carries captures that are only partly written.
		if t, err = member.allocZeros(dtype, rows, cols); err != nil {
			c.Free(s)
			return kernels.Tensor{}, err
		}
		s.copies[i] = t.Buffer.(*buffer)
	}
	t.Buffer = s
	return t, nil
}

func (c *cards) AllocPages(pages, heads, headDim int) (kernels.Tensor, error) {
	t, err := c.current().AllocPages(pages, heads, headDim)
	if err == nil {
		t.Buffer = c.pin(t.Buffer)
	}
	return t, err
}

func (c *cards) Load(m kernels.Matrix) (w kernels.Weight, err error) {
	s := &spread{c, make([]*buffer, len(c.members))}
	for i, member := range c.members {
		if i != c.turn && !m.OnEveryCard {
			continue
		}
		if w, err = member.Load(m); err != nil {
			c.Free(s)
			return kernels.Weight{}, err
		}
		s.copies[i] = w.Buffer.(*buffer)
	}
	w.Buffer = s
	return w, nil
}

func (c *cards) pin(b kernels.Buffer) *spread {
	s := &spread{c, make([]*buffer, len(c.members))}
	s.copies[c.turn] = b.(*buffer)
	return s
}

func (c *cards) Free(handle kernels.Buffer) {
	if s, ok := handle.(*spread); ok {
		for i, b := range s.copies {
			c.members[i].Free(b)
		}
	}
}

func (c *cards) Upload(dst kernels.Tensor, src []byte) (err error) {
	defer func(turn int) { c.turn = turn }(c.turn)
	for c.turn = 0; c.turn < len(c.members) && err == nil; c.turn++ {
		err = c.current().Upload(dst, src)
	}
	return err
}

func (c *cards) Download(dst []byte, src kernels.Tensor) error {
	if err := c.StartDownload(dst, src); err != nil {
		return err
	}
	return c.Wait()
}

func (c *cards) StartDownload(dst []byte, src kernels.Tensor) error {
	return c.current().StartDownload(dst, src)
}

func (c *cards) Wait() error  { return c.each((*device).Wait) }
func (c *cards) Close() error { return c.each((*device).Close) }

// TestTraining tests every card, since an expression may run on any of them.
func (c *cards) TestTraining() error { return c.each((*device).TestTraining) }

func (c *cards) each(call func(*device) error) (err error) {
	for _, member := range c.members {
		err = errors.Join(err, call(member))
	}
	return err
}

func (c *cards) Launches() (total int64) {
	for _, member := range c.members {
		total += member.launches
	}
	return total
}

// Run gives each card its stretch of the ops. After a failure it is the first card's turn.
func (c *cards) Run(ops []kernels.Op) (err error) {
	first := 0
	for i, op := range ops {
		if move, ok := op.(*kernels.Move); ok && err == nil {
			if err = c.current().Run(ops[first:i]); err == nil {
				err = c.move(move)
			}
			first = i + 1
		}
	}
	if err == nil {
		err = c.current().Run(ops[first:])
	}
	if err != nil {
		c.turn = 0
	}
	return err
}

// move goes through the host, which every pair of cards can do. The next card has nothing to do until it arrives anyway.
func (c *cards) move(op *kernels.Move) error {
	if op.Card < 0 || op.Card >= len(c.members) {
		return fmt.Errorf("there is no card %d among %d", op.Card, len(c.members))
	}
	from := c.turn
	for _, t := range op.Tensors {
		size := t.Rows * t.Cols * t.DType.Size()
		c.turn, c.moving = from, slices.Grow(c.moving[:0], size)[:size]
		if err := c.current().Download(c.moving, t); err != nil {
			return err
		}
		c.turn = op.Card
		if err := c.current().Upload(t, c.moving); err != nil {
			return err
		}
	}
	c.turn = op.Card
	return nil
}
