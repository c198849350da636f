// Lays out printf's arguments as its format asks for them, whatever their types are.
#pragma once

#include <warpcall/common.cuh>

namespace warpcall::libc {

// Aligned puts each argument at a multiple of its size, and packed leaves no gaps.
enum class Packing : u32 { ALIGNED, PACKED };

// One argument, with what is known of its type. Other types do not compile.
class Argument {
 public:
  Argument() = default;
  __device__ Argument(int value) : Argument(Kind::SIGNED, value) {}
  __device__ Argument(long value) : Argument(Kind::SIGNED, value) {}
  __device__ Argument(long long value) : Argument(Kind::SIGNED, value) {}
  __device__ Argument(unsigned value) : Argument(Kind::UNSIGNED, value) {}
  __device__ Argument(unsigned long value) : Argument(Kind::UNSIGNED, value) {}
  __device__ Argument(unsigned long long value) : Argument(Kind::UNSIGNED, value) {}
  __device__ Argument(double value) : Argument(Kind::REAL, bits_of(value)) {}
  __device__ Argument(decltype(nullptr)) : Argument(Kind::UNSIGNED, 0) {}
  __device__ Argument(const void* pointer)
      : Argument(Kind::UNSIGNED, reinterpret_cast<u64>(pointer)) {}
  __device__ Argument(const char* string)
      : Argument(Kind::STRING, reinterpret_cast<u64>(string)) {}
  __device__ Argument(const u8* string) : Argument(reinterpret_cast<const char*>(string)) {}
  __device__ Argument(Text text) : Argument(text.length != 0 ? text.bytes : "") {
    length_max_ = text.length;
  }

  __device__ u64 as_integer() const {
    return kind_ == Kind::REAL ? static_cast<i64>(real()) : bits_;
  }

  __device__ u64 as_real() const {
    if (kind_ == Kind::REAL) return bits_;
    return bits_of(kind_ == Kind::SIGNED ? static_cast<double>(static_cast<i64>(bits_))
                                         : static_cast<double>(bits_));
  }

  // Anything but a string is null. A string is measured no further than the precision, as in C.
  __device__ Text as_text(u32 precision) const {
    Text text(kind_ == Kind::STRING ? reinterpret_cast<const char*>(bits_) : nullptr, 0);
    const u32 length_max = text.bytes != nullptr ? min(precision, length_max_) : 0;
    while (text.length < length_max && text.bytes[text.length] != '\0') text.length++;
    return text;
  }

 private:
  enum class Kind : u32 { SIGNED, UNSIGNED, REAL, STRING };

  __device__ Argument(Kind kind, u64 bits) : bits_(bits), kind_(kind), length_max_(~0u) {}

  __device__ static u64 bits_of(double value) {
    u64 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
  }

  __device__ double real() const {
    double value;
    memcpy(&value, &bits_, sizeof value);
    return value;
  }

  u64 bits_;
  Kind kind_;
  u32 length_max_;
};

// Walks a format as the server will. Each argument is converted to the type that its conversion
// reads, so a mismatch can neither shift the later ones nor make a number pass for a string.
class ArgumentList {
 public:
  // `words` and `strings` have room for `count` elements, like `arguments`.
  __device__ ArgumentList(const Argument* arguments, u32 count, u64* words, Text* strings)
      : arguments_(arguments), count_(count), words_(words), strings_(strings) {}

  __device__ void lay_out(Text format, Packing packing) {
    rest_ = format;
    packing_ = packing;
    while (peek() != '\0') {
      if (take() == '%') take_conversion();
    }
  }

  __device__ const void* bytes() const { return words_; }
  __device__ u32 length() const { return length_; }
  // How many are not null. They are numbered from 1.
  __device__ u32 string_count() const { return string_count_; }

  // The string that the server asks for. Two may start at one address, so they go by number.
  __device__ Text string_at(u64 number) const {
    return number - 1 < string_count_ ? strings_[number - 1] : Text(nullptr, 0);
  }

 private:
  struct Amount {
    bool is_star;
    u32 written;
  };

  struct Modifier {
    bool is_wide;
    bool is_one_l;
  };

  __device__ char peek(u32 ahead = 0) const {
    return ahead < rest_.length ? rest_.bytes[ahead] : '\0';
  }

  __device__ char take() {
    const char letter = peek();
    if (letter != '\0') rest_ = {rest_.bytes + 1, rest_.length - 1};
    return letter;
  }

  __device__ bool skip(Text prefix) {
    for (u32 index = 0; index < prefix.length; index++) {
      if (peek(index) != prefix.bytes[index]) return false;
    }
    rest_ = {rest_.bytes + prefix.length, rest_.length - prefix.length};
    return true;
  }

  __device__ static bool is_one_of(char letter, const char* set) {
    while (*set != '\0' && *set != letter) set++;
    return *set != '\0';
  }

  __device__ Amount take_amount() {
    if (skip("*")) return {true, 0};
    u64 number = 0;
    while (peek() >= '0' && peek() <= '9') number = min(number * 10 + (take() - '0'), u64{~0u});
    return {false, static_cast<u32>(number)};
  }

  __device__ Modifier take_modifier() {
    if (skip("hh") || skip("h")) return {false, false};
    if (skip("ll") || skip("w64") || skip("wf64")) return {true, false};
    if (skip("w8") || skip("w16") || skip("w32")) return {false, false};
    if (skip("wf8") || skip("wf16") || skip("wf32")) return {false, false};
    if (!is_one_of(peek(), "ljztqL")) return {false, false};
    return {true, take() == 'l'};
  }

  __device__ void take_conversion() {
    while (is_one_of(peek(), "-+ #0'I")) take();
    const Amount width = take_amount();
    const Amount precision = skip(".") ? take_amount() : Amount{false, ~0u};
    const Modifier modifier = take_modifier();
    const char letter = take();
    if (!is_one_of(letter, "dibBouxXfFeEgGaApcsn%")) return;

    u32 string_bytes_max = precision.written;
    if (width.is_star && has_argument()) put(next().as_integer(), 4);
    if (precision.is_star && has_argument()) {
      const u64 star = next().as_integer();
      put(star, 4);
      // A negative precision counts as none, and as a u32 it is longer than any string.
      string_bytes_max = static_cast<u32>(star);
    }
    if (letter == '%' || !has_argument()) return;

    if (letter == 's' && !modifier.is_one_l) {
      const Text string = next().as_text(string_bytes_max);
      if (string.bytes != nullptr) strings_[string_count_++] = string;
      put(string.bytes != nullptr ? string_count_ : 0, 8);
    } else if (is_one_of(letter, "fFeEgGaA")) {
      put(next().as_real(), 8);
    } else {
      const bool is_wide = is_one_of(letter, "psn") || (modifier.is_wide && letter != 'c');
      put(next().as_integer(), is_wide ? 8 : 4);
    }
  }

  __device__ bool has_argument() const { return taken_ < count_; }
  __device__ const Argument& next() { return arguments_[taken_++]; }

  // With its padding, no argument ends past the word that was set aside for it.
  __device__ void put(u64 value, u32 size) {
    if (packing_ == Packing::ALIGNED) length_ = (length_ + size - 1) / size * size;
    detail::copy(reinterpret_cast<u8*>(words_) + length_, &value, size);
    length_ += size;
  }

  const Argument* arguments_;
  u32 count_;
  u64* words_;
  Text* strings_;
  Text rest_{nullptr, 0};
  Packing packing_ = Packing::ALIGNED;
  u32 taken_ = 0;
  u32 length_ = 0;
  u32 string_count_ = 0;
};

}  // namespace warpcall::libc
