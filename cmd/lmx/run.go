package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lmx/cmd/lmx/internal/trial"
	"lmx/dsl"
	"lmx/internal/atomicfile"
	"lmx/internal/table"
)

// A reply is shorter by default if each of its tokens gets a line of a table.
const replyTokens, inspectedTokens = 128, 4

func init() { register(newRunCommand) }

// A prompter is the command run, with its flags.
type prompter struct {
	trial.Settings
	cmd            *cobra.Command
	head, page     string
	asJSON, asSpec bool
}

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run MODEL [PROMPT]",
		Short: "Try a prompt, and look inside the model",
		Long: "Stream a model's completion of a prompt. MODEL is a folder or a Hugging Face name.\n" +
			"With no prompt, each line of standard input is one, and the model stays loaded.",
		Example: `  lmx run openai-community/gpt2 "The capital of France is" --top 5` + "\n" +
			"  lmx run HuggingFaceTB/SmolLM2-135M-Instruct --chat",
		Args: cobra.RangeArgs(1, 2),
	}
	p, flags := &prompter{cmd: cmd}, cmd.Flags()
	flags.BoolVar(&p.Chat, "chat", false, "send the prompt as a user's message, through the model's chat template")
	flags.IntVar(&p.MaxTokens, "max-tokens", 0, fmt.Sprintf("the most tokens in the reply (default: %d, or %d with --top, --lens or --attention and no --html)", replyTokens, inspectedTokens))
	flags.StringArrayVar(&p.Stop, "stop", nil, "end the reply at this `text`; may be repeated")
	flags.Float64Var(&p.Temperature, "temperature", 0, "sample, instead of taking the likeliest token")
	flags.IntVar(&p.Seed, "seed", 0, "the seed for sampling")
	flags.IntVar(&p.Top, "top", 0, "show the `K` likeliest tokens in the place of each one")
	flags.BoolVar(&p.Lens, "lens", false, "show what each layer would say after the prompt")
	flags.StringVar(&p.head, "attention", "", "show what each token attends to in the head `LAYER.HEAD`, such as 5.1")
	flags.StringVar(&p.Steer, "steer", "", "add the direction in this `file` at every token")
	flags.Float64Var(&p.Scale, "scale", 1, "what to multiply the direction by")
	flags.IntSliceVar(&p.Layers, "layers", nil, "where to add the direction (default: all of its layers)")
	flags.StringToStringVar(&p.Which, "which", nil, "choose among the file's directions, as in class=Paris or component=0; folds are averaged")
	flags.StringVar(&p.Probe, "probe", "", "put the prompt as a question in the template of the probe in this `file`, and show the probe's risk")
	flags.BoolVar(&p.asJSON, "json", false, "print a line of JSON for each prompt")
	flags.StringVar(&p.page, "html", "", "also write a page of coloured tokens to this `file`; with --attention it has every head")
	flags.BoolVar(&p.asSpec, "spec", false, "print the spec that does the same, and run nothing")
	device, cache := addDeviceFlags(cmd), new(string)
	addCacheFlag(flags, cache)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := p.settle(args); err != nil {
			return wrongCall(err)
		}
		if p.asSpec {
			spec, err := p.Spec(args[1])
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), spec)
			}
			return err
		}
		session, err := dsl.OpenSession(dsl.Options{CacheDir: *cache, Device: *device, Progress: cmd.ErrOrStderr()})
		if err != nil {
			return err
		}
		if len(args) == 2 {
			return errors.Join(p.try(session, args[1]), session.Close())
		}
		return errors.Join(p.tryLines(session), session.Close())
	}
	return cmd
}

// settle checks the flags against each other, and completes the settings.
func (p *prompter) settle(args []string) error {
	isSet := p.cmd.Flags().Changed
	for _, flag := range []string{"chat", "max-tokens", "stop", "temperature", "top", "lens", "attention", "steer"} {
		if isSet("probe") && isSet(flag) {
			return fmt.Errorf("--%s cannot go with --probe, which holds only for the prompt and settings that it was fitted with", flag)
		}
	}
	for _, pair := range [][2]string{{"scale", "steer"}, {"layers", "steer"}, {"which", "steer"}, {"seed", "temperature"}} {
		if isSet(pair[0]) && !isSet(pair[1]) {
			return fmt.Errorf("--%s needs --%s", pair[0], pair[1])
		}
	}
	switch {
	case len(args) == 1 && (p.asSpec || p.page != ""):
		return errors.New("--spec and --html are for one prompt: give it after the model")
	case len(args) == 2 && !utf8.ValidString(args[1]):
		return errors.New("the prompt is not UTF-8")
	case math.IsNaN(p.Scale+p.Temperature) || math.IsInf(p.Scale+p.Temperature, 0):
		return errors.New("--scale and --temperature must be finite")
	}
	if isSet("attention") {
		layer, head, _ := strings.Cut(p.head, ".")
		for _, digits := range []string{layer, head} {
			number, err := strconv.Atoi(digits)
			if err != nil {
				return fmt.Errorf("--attention takes a layer and a head, counted from 0, as in 5.1; not %q", p.head)
			}
			p.Attention = append(p.Attention, number)
		}
	}
	if p.Page = p.page != ""; !isSet("max-tokens") {
		if p.MaxTokens = replyTokens; !p.Page && (p.Top > 0 || p.Lens || p.Attention != nil) {
			p.MaxTokens = inspectedTokens
		}
	}
	p.Model, p.Steer, p.Probe = absolute(args[0]), absolute(p.Steer), absolute(p.Probe)
	return nil
}

// absolute lets the spec be saved in any folder. What is no file, such as a Hugging Face name, stays as it is.
func absolute(path string) string {
	whole, err := filepath.Abs(path)
	if _, statErr := os.Stat(path); err != nil || statErr != nil {
		return path
	}
	return whole
}

func (p *prompter) try(session *dsl.Session, prompt string) error {
	spec, err := p.Spec(prompt)
	if err != nil {
		return err
	}
	printer := &trial.Printer{Out: p.cmd.OutOrStdout()}
	watch := printer.Watch
	if p.asJSON {
		watch = nil
	}
	run, err := session.Run(p.cmd.Context(), spec, watch)
	if err != nil {
		return specError(err)
	}
	if reply := trial.NewReply(run.Outputs); p.asJSON {
		_, err = fmt.Fprintln(p.cmd.OutOrStdout(), table.JSON(reply))
	} else {
		err = printer.Finish(reply)
	}
	if err != nil || p.page == "" {
		return err
	}
	return atomicfile.Write(p.page, run.WriteReport)
}

// tryLines goes on after a prompt that fails only if someone is typing them.
func (p *prompter) tryLines(session *dsl.Session) error {
	typed, stderr := term.IsTerminal(int(os.Stdin.Fd())), p.cmd.ErrOrStderr()
	lines := bufio.NewScanner(stdin(p.cmd))
	lines.Buffer(nil, maxQuestionBytes)
	for number := 1; ; number++ {
		if typed {
			fmt.Fprint(stderr, "> ")
		}
		var err error
		switch {
		case !lines.Scan():
			if err = lines.Err(); err == nil {
				return nil
			}
			typed = false
		case !utf8.Valid(lines.Bytes()):
			err = errors.New("the text is not UTF-8")
		case strings.TrimSpace(lines.Text()) != "":
			err = p.try(session, lines.Text())
		}
		switch {
		case err == nil:
		case errors.Is(err, dsl.ErrSpec) || p.cmd.Context().Err() != nil:
			return err
		case !typed:
			return fmt.Errorf("line %d of standard input: %w", number, err)
		default:
			printError(stderr, err)
		}
	}
}
