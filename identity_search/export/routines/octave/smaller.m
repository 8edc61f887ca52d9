function y = smaller(a, b)
    y = -larger(-a, -b);
end
