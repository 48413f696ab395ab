# OpenDialKG (Moon et al., 2019; CC BY-NC 4.0), as Ji et al. (2023) lay it out in https://github.com/ziweiji/RHO:
# a folder of CSV files with the columns history and response. Put this after any other variable file.
#
#   lmx apply experiments/critic.hcl --var-file experiments/paper/opendialkg.vars.hcl --var dataset=opendialkg

layout = { format = "csv", records = null, facts = "history", texts = "response" }
