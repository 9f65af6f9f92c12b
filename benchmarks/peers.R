# One peer on one data set: Rscript peers.R PEER K FOLDER
#
# FOLDER holds x, y and grid as raw doubles. The answer, written beside them, is the CPU seconds of
# the fit alone, and then the estimate on the grid, column by column.

arguments <- commandArgs(trailingOnly = TRUE)
k <- as.integer(arguments[2])
path <- function(name) file.path(arguments[3], name)
read <- function(name) readBin(path(name), "double", file.size(path(name)) / 8)
seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])
normals <- function(points, means, sds) {
  mapply(function(mean, sd) dnorm(points, mean, sd), means, sds)
}

# The curves. flexmix drops a component that it finds too light; another one then stands in for it.
run_flexmix <- function(x, y, grid) {
  time <- seconds(
    fit <- flexmix::stepFlexmix(y ~ splines::bs(x, df = 12), k = k, nrep = 3, verbose = FALSE)
  )
  coefficients <- head(as.matrix(flexmix::parameters(fit)), -1)
  heights <- cbind(1, predict(splines::bs(x, df = 12), grid)) %*% coefficients
  c(time, heights[, rep_len(seq_len(ncol(heights)), k)])
}

# The densities of k clusters, each merged from normal components.
run_mclust <- function(x, y, grid) {
  time <- seconds({
    fit <- Mclust(y, G = k:12, verbose = FALSE)
    if (fit$G > k) steps <- clustCombi(fit)$combiM
  })
  members <- diag(fit$G)
  if (fit$G > k) for (count in (fit$G - 1):k) members <- steps[[count]] %*% members
  masses <- t(members) * fit$parameters$pro
  parts <- normals(grid, fit$parameters$mean, sqrt(fit$parameters$variance$sigmasq))
  c(time, parts %*% prop.table(masses, 2))
}

# The density of the whole mixture, from 100 atoms. Building the likelihood matrix is not timed.
run_mixsqp <- function(x, y, grid) {
  atoms <- seq(min(y), max(y), length.out = 100)
  sd <- atoms[2] - atoms[1]
  likelihoods <- normals(y, atoms, sd)
  time <- seconds(fit <- mixsqp::mixsqp(likelihoods, control = list(verbose = FALSE)))
  c(time, normals(grid, atoms, sd) %*% fit$x)
}

suppressMessages(library(arguments[1], character.only = TRUE))
run <- get(paste0("run_", arguments[1]))
x <- read("x")
y <- read("y")
grid <- read("grid")
set.seed(1)
# A small first fit loads and compiles what the timed one needs.
invisible(try(suppressWarnings(run(head(x, 400), head(y, 400), grid)), silent = TRUE))
writeBin(run(x, y, grid), path("answer"))
