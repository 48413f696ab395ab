# WikiText-2's raw test set (Merity et al., 2017), as published perplexities read it: its lines are joined by blank lines.
# Name your copy of the set's wiki.test.raw:
#
#   lmx apply experiments/perplexity.hcl --var-file experiments/paper/wikitext2.vars.hcl --var dataset=wiki.test.raw

line_separator = "\n\n"
