# Rscript kernlab.R fit ROWS COLUMNS TYPE C GAMMA   prints the seconds and megabytes of the fit
# Rscript kernlab.R predict ROWS COLUMNS            prints the labels
# The file "rows" holds float64 values, row by row; for a fit, each row begins with its label.
suppressMessages(library(kernlab))

arguments <- commandArgs(trailingOnly = TRUE)
shape <- as.integer(arguments[2:3])
rows <- matrix(readBin("rows", "double", prod(shape)), shape[1], byrow = TRUE)

peak_megabytes <- function() {
  line <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("\\D", "", line)) / 1024
}

if (arguments[1] == "fit") {
  x <- rows[, -1]
  y <- factor(rows[, 1])
  cat("5", file = "/proc/self/clear_refs")
  before <- peak_megabytes()
  time <- system.time(
    model <- ksvm(x, y, type = arguments[4], C = as.numeric(arguments[5]),
                  kpar = list(sigma = as.numeric(arguments[6])),
                  scaled = FALSE, fit = FALSE, cache = 1024)
  )
  cat(time[["elapsed"]], peak_megabytes() - before, "\n")
  saveRDS(model, "model", compress = FALSE)
} else {
  cat(as.character(predict(readRDS("model"), rows)), "\n")
}
