// An error shows the file, line, column and source, exits non-zero and leaves no output.
// RUN: rm -f %t && not stencil-opt %s -o %t 2>&1 | FileCheck %s
// RUN: not ls %t

stencil.program @p(%n: i32) {
  // CHECK: error.mlir:[[@LINE+3]]:8: error: `math.ctlz` is not supported in a stencil program
  // CHECK-NEXT: %m = math.ctlz %n : i32
  // CHECK-NEXT: ^
  %m = math.ctlz %n : i32
}
