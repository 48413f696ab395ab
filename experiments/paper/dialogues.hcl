# Turns OpenDialKG as published (Moon et al., 2019; CC BY-NC 4.0) into the layout of opendialkg.vars.hcl:
# a row for each message that follows a walk over the knowledge graph.
#
#   lmx apply experiments/paper/dialogues.hcl --var dataset=opendialkg.csv
#   lmx show results/dialogues turns --format csv > turns.csv

variable "dataset" { type = string }

dataset "dialogues" {
  source = var.dataset

  column "messages" { type = string }
}

table "dialogues" {
  over = dataset.dialogues
  select = {
    said = [for m in jsondecode(row.messages) : try("<${m.sender}> ${m.message}", "")]
    walks = [for m in jsondecode(row.messages) : join("<triple> ", [ # a tilde marks a step against the relation
      for t in try(m.metadata.path[1], []) :
      startswith(t[1], "~") ? "${t[2]}<sep> ${trimprefix(t[1], "~")}<sep> ${t[0]}" : join("<sep> ", t)
    ])]
  }
}

table "turns" {
  over   = table.dialogues
  cross  = { at = [for i, text in row.said : i if text != "" && try(row.walks[i - 1], "") != ""] }
  select = { history = "Given the knowledge: ${row.walks[row.at - 1]}${join("", slice(row.said, 0, row.at))}", response = row.said[row.at] }
}
