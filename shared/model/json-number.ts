/** Any decimal with this many significant digits survives conversion to a normal double. */
const exactDigitCount = 15

/** Whether `literal` is an integer beyond 2^53. Decimal types append their scale, as in `12345678901234567890.00`. */
export function isBigInteger(literal: string): boolean {
  return literal.length > exactDigitCount && /^-?\d+(?:\.0+)?$/.test(literal) && !Number.isSafeInteger(Number(literal))
}

/** Converts a literal for which `isBigInteger` is true. */
export function parseBigInteger(literal: string): bigint {
  return BigInt(literal.split('.', 1)[0]!)
}

/**
 * Whether a double represents the JSON number `literal`: it reads back as the same decimal, or `literal` is the
 * 17-digit form of that double, which `printf("%.17g")` writes. False on overflow and underflow.
 */
export function isExactDouble(literal: string): boolean {
  if (literal.length <= exactDigitCount && !/e/i.test(literal)) return true
  const double = Number(literal)
  if (!Number.isFinite(double)) return false
  if (String(double) === literal) return true
  const decimal = normalizeDecimal(literal)
  return [String(double), double.toPrecision(17), roundTieTowardZero(double)].some(
    (candidate) => candidate !== undefined && normalizeDecimal(candidate) === decimal,
  )
}

/** If `double` lies halfway between two 17-digit decimals, `toPrecision` gives the outer one; C may give this one. */
function roundTieTowardZero(double: number): string | undefined {
  // oxlint-disable-next-line oxc/number-arg-out-of-range -- the maximum has been 100 since ES2018
  return /^(-?\d\.\d{16})50+(e.+)$/.exec(double.toExponential(100))?.slice(1).join('')
}

/** The magnitude of `literal` as significant digits and an exponent, so that equal decimals give equal strings. */
function normalizeDecimal(literal: string): string {
  const [mantissa = '', exponent = '0'] = literal.replace(/^-/, '').split(/e/i)
  const [integerPart = '', fractionPart = ''] = mantissa.split('.')
  const digits = integerPart + fractionPart
  const start = digits.search(/[1-9]/)
  if (start === -1) return '0'
  // The pattern /0+$/ would take quadratic time on a long run of zeros.
  let end = digits.length
  while (digits[end - 1] === '0') end--
  return `0.${digits.slice(start, end)}e${Number(exponent) + integerPart.length - start}`
}
