# Prints the seconds that ranger takes to grow a forest, and its held-out accuracy.
library(ranger)
file <- file(commandArgs(TRUE)[1], "rb")
n <- setNames(as.integer(commandArgs(TRUE)[-1]), c("rows", "features", "held", "trees", "mtry", "threads"))
columns <- c("y", "weight", paste0("x", seq_len(n["features"])))
read <- function(rows) matrix(readBin(file, "double", rows * length(columns)), rows, dimnames = list(NULL, columns))
train <- read(n["rows"])
test <- read(n["held"])
close(file)
x <- train[, -(1:2)]
y <- factor(train[, "y"])
weights <- if (any(train[, "weight"] != 1)) train[, "weight"]
start <- Sys.time()
forest <- ranger(x = x, y = y, num.trees = n["trees"], mtry = n["mtry"], case.weights = weights,
                 num.threads = n["threads"], oob.error = FALSE, verbose = FALSE, seed = 1)
seconds <- as.numeric(Sys.time() - start, units = "secs")
predicted <- predict(forest, test[, -(1:2)], verbose = FALSE)$predictions
cat(seconds, mean(as.character(predicted) == test[, "y"]))
